//! Whether a watch uses the browser. It finds that out by itself, and remembers.

use serde::{Deserialize, Serialize};

use super::{
    Watch,
    conditions::Seen,
    news::{News, NewsKind, news},
    probe::Probed,
    reading::NEEDS_JAVASCRIPT,
    sources::{Request, Way},
    state::{FAILURES_TO_BREAK, State},
};
use crate::{
    browser, time,
    time::{HOUR, MINUTE, Millis},
    web::Scripting,
};

/// The time between two checks in the browser, unless the watch names one.
pub const INTERVAL: Millis = 15 * MINUTE;
/// A broken watch asks the browser for a second opinion no more often than this.
const SECOND_OPINIONS: Millis = HOUR;

/// It is stored in the checkpoint.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Browsing {
    /// What the last good visit left. While there is none, pages are fetched plainly.
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<browser::Memory>,
    /// When the browser was last asked in vain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tried_at: Option<Millis>,
}

impl Browsing {
    pub fn after(first: &Probed) -> Self {
        Self { memory: first.memory.clone(), tried_at: None }
    }

    pub fn is_on(&self, watch: &Watch) -> bool {
        self.memory.is_some() || watch.options.needs_the_browser()
    }

    pub fn way(&self, watch: &Watch, state: &State) -> Way<'_> {
        let is_time = state.failures < FAILURES_TO_BREAK
            || self.tried_at.is_none_or(|at| (time::now() - at).abs() > SECOND_OPINIONS);
        if self.is_on(watch) {
            Way::Browser(self.memory.as_ref())
        // What a service lacks is an outage, and telling of that does not wait for the browser.
        } else if is_time && watch.rule.input().is_content() {
            Way::PlainFirst
        } else {
            Way::Plain
        }
    }

    /// Returns news if the watch uses the browser from now on.
    pub fn learn(&mut self, watch: &Watch, probed: &Probed) -> Option<News> {
        let has_worked = matches!(probed.check.seen, Seen::Content(_) | Seen::Same);
        let Some(memory) = probed.memory.as_ref().filter(|_| has_worked) else {
            self.tried_at = probed.tried_the_browser.then_some(probed.check.at).or(self.tried_at);
            return None;
        };
        let is_new = !self.is_on(watch);
        *self = Self { memory: Some(memory.clone()), tried_at: None };
        let detail = "Its page now needs JavaScript. Each check in the browser takes a few seconds, so consider checking less often.";
        is_new.then(|| news(NewsKind::Mended, "is read with the browser from now on", detail))
    }
}

/// Of two checks of one page, the one to go by. The plain one has failed, or is in doubt.
pub fn better_of(mut plain: Probed, mut rendered: Probed) -> Probed {
    plain.tried_the_browser = true;
    rendered.tried_the_browser = true;
    let was_read = rendered.memory.is_some() && rendered.scripting != Scripting::None;
    let has_no_less_to_offer = rendered.offer.is_some() || plain.offer.is_none();
    match (&mut plain.check.seen, &rendered.check.seen) {
        (Seen::Content(same), Seen::Content(other)) if same == other => plain,
        (_, Seen::Content(_)) => rendered,
        (Seen::Failed(_), Seen::Failed(_))
            if plain.scripting == Scripting::Shell || (was_read && has_no_less_to_offer) =>
        {
            rendered
        }
        (Seen::Failed(why), Seen::Fault(fault) | Seen::Failed(fault)) if !was_read => {
            *why += &if why.starts_with(NEEDS_JAVASCRIPT) {
                format!("\nThe browser could not help: {fault}")
            } else {
                format!("\nThe page may need JavaScript, but {fault}")
            };
            plain
        }
        (Seen::Content(_), Seen::Fault(fault) | Seen::Failed(fault)) => {
            plain
                .hints
                .insert_str(0, &format!("\nThe page may show more with JavaScript, but {fault}"));
            plain
        }
        _ => plain,
    }
}

/// The reader does not know how a page was got, so it cannot say what needing JavaScript means.
pub fn reworded(why: String, request: &Request<'_>) -> String {
    let meaning = match request.way {
        Way::Browser(_) => {
            "the page stays empty even in the browser; if that is how it should be, write render=false"
        }
        Way::Plain | Way::PlainFirst if request.options.suits_the_browser() => return why,
        Way::Plain | Way::PlainFirst => &format!(
            "{NEEDS_JAVASCRIPT}, and render=false, `method` or `body` rules out the browser"
        ),
    };
    why.replace(NEEDS_JAVASCRIPT, meaning)
}
