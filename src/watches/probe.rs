//! Fetches a watch's source and reads what it gave.

use std::time::Instant;

use anyhow::Result;

use super::{
    conditions::{Check, Seen},
    reading::{self, Document, Extracted, Hints, Likeness, Missed, Offer, ReadError},
    sources::{Answer, CacheValidators, Found, NoAnswer, Request, Source},
};
use crate::{
    capacity::Lease,
    config::redact,
    sandbox::ParseError,
    time,
    time::{Millis, SECOND},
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
    /// Covers the reading.
    lease: Option<Lease>,
}

/// Fails only if the watch may not make the check. The source's own failures are findings.
pub async fn probe(source: &Source, request: Request<'_>, hints: Hints) -> Result<Probed> {
    let target = source.traits().target;
    let began = Instant::now();
    let mut probed = Probed { validators: request.known.clone(), ..Probed::of(Seen::Same) };
    let outcome = match source.fetch(&request).await {
        Ok(answer) => probed.take_in(answer, &request, hints).await,
        Err(NoAnswer::NotAllowed(why)) => return Err(why),
        Err(NoAnswer::Fault(why)) => Ok(Seen::Fault(redact(&format!("{why:#}")))),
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
        let content = answer.content?;
        let Request { options, wanted, workload, .. } = *request;
        let seen = match content.found {
            None => Seen::Same,
            Some(Found::Items(items)) => Seen::Content(reading::of_items(items, options)?),
            Some(Found::Document(document)) => {
                let document = Document { likeness: request.likeness.clone(), ..*document };
                let Extracted { reading, hints, said, likeness } =
                    match reading::read(document, options, wanted, hints, workload).await {
                        Err(ReadError::Unread(fault @ ParseError::NotStarted(_))) => {
                            return Ok(Seen::Fault(fault.to_string()));
                        }
                        Err(ReadError::Miss(Missed { why, offer })) => {
                            self.offer = offer;
                            return Ok(Seen::Failed(redact(&why)));
                        }
                        read => read?,
                    };
                self.hints = hints;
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
