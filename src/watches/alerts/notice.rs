//! The words of a watch's notices.

use serde::{Deserialize, Serialize};

use crate::{
    domain::{JobId, JobVerb, MessageBody},
    text,
    watches::{
        Watch,
        news::{News, NewsKind},
        reading::Offer,
        rule::Tone,
    },
};

const MOST_LISTED: usize = 25;
/// A longer notice goes as a file, which a message with buttons cannot.
const LONGEST_WITH_BUTTONS: usize = 16_000;

/// A held one is stored as JSON.
#[derive(Serialize, Deserialize)]
pub struct Notice {
    pub news: News,
    /// The watch's name.
    pub name: String,
    #[serde(default)]
    pub is_trouble: bool,
    /// How it is for the user while the watch's condition holds.
    #[serde(default)]
    pub tone: Tone,
}

impl Notice {
    pub fn text(&self, watch: &Watch) -> String {
        let usual = self.with_detail(watch, &self.news.detail);
        let is_the_finding = matches!(self.news.kind, NewsKind::Changed | NewsKind::Started);
        let Some(say) = watch.options.say.as_ref().filter(|_| is_the_finding) else { return usual };
        let sign = self.sign();
        match &self.news.said {
            Some(said) => {
                let link = watch.source.traits().link.unwrap_or_default();
                format!("{sign} {said}\n{link}").trim_end().to_owned()
            }
            None if say.has_fields() => format!("{usual}\nThere was no JSON to fill `say` from."),
            None if watch.is_pushed() && !watch.rule.is_about_outages() => format!("{sign} {say}"),
            None => format!("{sign} {say}\n{}", usual.trim_start_matches(sign).trim_start()),
        }
    }

    /// An offer needs a message of its own, for its button.
    pub fn can_be_summed(&self) -> bool {
        self.is_trouble && self.news.offer.is_none()
    }

    /// With none of the change left out.
    pub fn whole_text(&self, watch: &Watch) -> String {
        self.with_detail(watch, self.news.whole.as_ref().unwrap_or(&self.news.detail))
    }

    fn with_detail(&self, watch: &Watch, detail: &str) -> String {
        let link = watch.source.traits().link.unwrap_or_default();
        let offer = self.news.offer.as_ref().map(|Offer { selector, text }| {
            format!("It seems to have moved to `{selector}`, which reads: {text}")
        });
        let parts = [self.headline(), detail.to_owned(), offer.unwrap_or_default(), link];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn headline(&self) -> String {
        format!("{} {} {}", self.sign(), self.name, self.news.headline)
    }

    fn sign(&self) -> &'static str {
        let is_bad = self.is_trouble || self.tone == Tone::Bad;
        match self.news.kind {
            NewsKind::Started | NewsKind::Still if is_bad => "🔴",
            NewsKind::Started | NewsKind::Still | NewsKind::Changed if self.tone == Tone::Good => {
                "🟢"
            }
            NewsKind::Ended | NewsKind::Settled if is_bad => "🟢",
            NewsKind::Mended | NewsKind::Online => "🟢",
            NewsKind::Changed
            | NewsKind::Started
            | NewsKind::Still
            | NewsKind::Ended
            | NewsKind::Settled => "🔔",
            NewsKind::Broken | NewsKind::Unstable | NewsKind::Certificate => "⚠️",
        }
    }
}

/// A line that names the watches that depend on one that is down, if there are any.
pub fn behind(dependents: &[(JobId, String)]) -> String {
    let mut names: Vec<String> =
        dependents.iter().take(MOST_LISTED).map(|it| it.1.clone()).collect();
    if dependents.len() > MOST_LISTED {
        names.push(format!("and {} more", dependents.len() - MOST_LISTED));
    }
    if names.is_empty() { String::new() } else { format!("\nBehind it: {}", names.join(", ")) }
}

/// One message for several failures or recoveries.
pub fn summary(notices: &[&Notice]) -> String {
    let is_failure =
        |notice: &Notice| matches!(notice.news.kind, NewsKind::Started | NewsKind::Broken);
    let mut text = match (notices.iter().filter(|it| is_failure(it)).count(), notices.len()) {
        (0, all) => format!("{all} watches are back:"),
        (failed, all) if failed == all => {
            format!("{all} watches failed together, perhaps for one cause such as the network:")
        }
        _ => "Several watches failed together, and some or all are back:".to_owned(),
    };
    for notice in notices.iter().take(MOST_LISTED) {
        let detail = text::one_line(&notice.news.detail, 100);
        text += format!("\n{}: {detail}", notice.headline()).trim_end_matches([':', ' ']);
    }
    if notices.len() > MOST_LISTED {
        text += &format!("\n… and {} more; /jobs lists them", notices.len() - MOST_LISTED);
    }
    text
}

/// Adds the buttons for what can be done about a watch's notice.
pub fn with_buttons(
    mut body: MessageBody,
    job: JobId,
    watch: &Watch,
    kind: NewsKind,
) -> MessageBody {
    if body.text.len() > LONGEST_WITH_BUTTONS {
        return body;
    }
    if watch.options.repeat.is_some() && matches!(kind, NewsKind::Started | NewsKind::Still) {
        body = body.with_job_button("Acknowledge", JobVerb::Acknowledge, job);
    }
    body.with_job_button("Snooze", JobVerb::Snooze, job).with_job_button(
        "Pause",
        JobVerb::Pause,
        job,
    )
}
