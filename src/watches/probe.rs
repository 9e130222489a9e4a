//! Fetches a watch's source and reads what it gave.

use std::time::Instant;

use anyhow::Result;

use super::{
    conditions::{Check, Seen},
    reading::{
        self, Document, Extracted, Hints, Likeness, Missed, NEEDS_JAVASCRIPT, Offer, ReadError,
    },
    sources::{Answer, CacheValidators, Found, NoAnswer, Rendering, Request, Source, Way},
};
use crate::{
    browser,
    capacity::Lease,
    config::redact,
    sandbox::ParseError,
    time,
    time::{Millis, SECOND},
    web::Scripting,
};

/// A check that takes longer than this, or reads more than that, is a slow one.
const SLOW: Millis = 3 * SECOND;
const LARGE: usize = 2 << 20;

pub struct Probed {
    pub check: Check,
    /// For the next check.
    pub validators: CacheValidators,
    pub hints: String,
    pub is_slow: bool,
    /// Of what `select` has found, if a document was read.
    pub likeness: Option<Likeness>,
    /// For a selector that has missed.
    pub offer: Option<Offer>,
    /// Whether scripts may have what the page lacks, or more than it has shown.
    pub scripting: Scripting,
    /// The browser was asked because the plain page would not do.
    pub tried_the_browser: bool,
    /// What the browser's visit has left, if that is how the page was got.
    pub memory: Option<browser::Memory>,
    pub screenshot: Option<Vec<u8>>,
    /// Covers the reading.
    lease: Option<Lease>,
}

/// Fails only if the watch may not make the check. The source's own failures are findings.
pub async fn probe(source: &Source, request: Request<'_>, hints: Hints) -> Result<Probed> {
    let probed = probe_once(source, &request, hints).await?;
    let may_render = matches!(request.way, Way::PlainFirst)
        && source.traits().is_http
        && request.options.suits_the_browser();
    if !may_render || probed.scripting == Scripting::None {
        return Ok(probed);
    }
    let plain = probed.without_its_body();
    let request = Request { way: Way::Browser(None), known: CacheValidators::default(), ..request };
    let rendered = Box::pin(probe_once(source, &request, hints)).await?;
    Ok(better_of(plain, rendered))
}

async fn probe_once(source: &Source, request: &Request<'_>, hints: Hints) -> Result<Probed> {
    let target = source.traits().target;
    let began = Instant::now();
    let mut probed = Probed { validators: request.known.clone(), ..Probed::of(Seen::Same) };
    let outcome = match source.fetch(request).await {
        Ok(answer) => probed.take_in(answer, request, hints).await,
        Err(NoAnswer::NotAllowed(why)) => return Err(why),
        Err(NoAnswer::Fault(why)) => Ok(Seen::Fault(redact(&format!("{why:#}")))),
        Err(NoAnswer::Unready { why, screenshot }) => {
            probed.check.took = time::from_std(began.elapsed());
            probed.screenshot = screenshot;
            Ok(Seen::Failed(redact(&why)))
        }
        Err(NoAnswer::Unreachable(why)) => {
            probed.check.took = time::from_std(began.elapsed());
            let is_remote = target.is_some_and(|target| !target.is_local());
            if is_remote && request.app.health.seems_offline() {
                Ok(Seen::Unknown)
            } else {
                Err(why)
            }
        }
    };
    probed.check.seen = outcome.unwrap_or_else(|why| Seen::Failed(redact(&format!("{why:#}"))));
    probed.is_slow = time::from_std(began.elapsed()) > SLOW
        || probed.lease.as_ref().is_some_and(|lease| lease.size() > LARGE);
    Ok(probed)
}

impl Probed {
    /// A finding that took no fetching.
    pub fn of(seen: Seen) -> Self {
        Self {
            check: Check::untimed(seen),
            validators: CacheValidators::default(),
            hints: String::new(),
            is_slow: false,
            likeness: None,
            offer: None,
            scripting: Scripting::None,
            tried_the_browser: false,
            memory: None,
            screenshot: None,
            lease: None,
        }
    }

    /// Gives back the memory that its download had.
    pub fn without_its_body(self) -> Self {
        Self { lease: None, ..self }
    }

    async fn take_in(
        &mut self,
        answer: Answer,
        request: &Request<'_>,
        hints: Hints,
    ) -> Result<Seen> {
        self.check.took = time::from_std(answer.took);
        self.check.certified_until = answer.certified_until;
        self.check.not_before = answer.retry_after.map(|wait| time::now() + wait);
        self.lease = answer.lease;
        if let Some(Rendering { memory, screenshot, doubt }) = answer.rendering {
            (self.memory, self.screenshot) = (Some(memory), screenshot);
            self.hints.extend(doubt.map(|it| format!("\nThe page may be incomplete, since {it}.")));
        }
        let content = answer.content?;
        let Request { options, wanted, workload, .. } = *request;
        let seen = match content.found {
            None => Seen::Same,
            Some(Found::Items(items)) => Seen::Content(reading::of_items(items, options)?),
            Some(Found::Document(document)) => {
                let document = Document { likeness: request.likeness.clone(), ..*document };
                let Extracted { reading, hints, said, likeness, may_be_unfinished } =
                    match reading::read(document, options, wanted, hints, workload).await {
                        Err(ReadError::Unread(fault @ ParseError::Fault(_))) => {
                            return Ok(Seen::Fault(fault.to_string()));
                        }
                        Err(ReadError::Miss(Missed { why, offer, scripting })) => {
                            self.offer = offer;
                            self.scripting = scripting;
                            let why = reworded(why, request, &self.hints);
                            return Ok(Seen::Failed(redact(&why)));
                        }
                        read => read?,
                    };
                self.hints += &hints;
                if may_be_unfinished {
                    self.scripting = Scripting::Sparse;
                }
                self.likeness = Some(likeness.or(request.likeness.clone()).unwrap_or_default());
                self.check.said = said;
                Seen::Content(reading)
            }
        };
        // Only now, so that a document that could not be read is not taken for a known one.
        self.validators = content.validators;
        Ok(seen)
    }
}

/// Of two checks of one page, the one to go by. The plain one has failed, or is in doubt.
fn better_of(mut plain: Probed, mut rendered: Probed) -> Probed {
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
fn reworded(why: String, request: &Request<'_>, doubt: &str) -> String {
    let meaning = match request.way {
        Way::Browser(_) if doubt.is_empty() => {
            "the page stays empty even in the browser; if that is how it should be, write render=false"
        }
        Way::Browser(_) => "the page stays empty even in the browser",
        Way::Plain | Way::PlainFirst if request.options.suits_the_browser() => return why,
        Way::Plain | Way::PlainFirst => &format!(
            "{NEEDS_JAVASCRIPT}, and render=false, `method` or `body` rules out the browser"
        ),
    };
    why.replace(NEEDS_JAVASCRIPT, meaning) + doubt
}
