//! Fetches a watch's source and reads what it gave, with a limit on how many do so at once.

use std::time::Instant;

use anyhow::Result;
use tokio::sync::Semaphore;

use super::{
    conditions::{Check, Seen},
    reading::{self, Extracted, Hints, ReadError},
    sources::{Answer, CacheValidators, NoAnswer, Request, Source},
};
use crate::{config::redact, sandbox::ParseError, sync::KeyedSemaphore, time, web::Target};

const FOR_EACH_HOST: usize = 4;

static AT_ONCE: Semaphore = Semaphore::const_new(64);
static HOSTS: KeyedSemaphore<Option<Target>> = KeyedSemaphore::new(FOR_EACH_HOST);

pub struct Probed {
    pub check: Check,
    /// For the next check.
    pub validators: CacheValidators,
    pub hints: String,
}

/// Fails only if the watch may not make the check. The source's own failures are findings.
pub async fn probe(source: &Source, request: Request<'_>, hints: Hints) -> Result<Probed> {
    let target = source.traits().target;
    let _host_permit = HOSTS.of(target.clone()).acquire_owned().await?;
    let _permit = AT_ONCE.acquire().await?;
    let began = Instant::now();
    let mut probed = Probed {
        check: Check::untimed(Seen::Same),
        validators: request.known.clone(),
        hints: String::new(),
    };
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
    Ok(probed)
}

impl Probed {
    async fn take_in(
        &mut self,
        answer: Answer,
        request: &Request<'_>,
        hints: Hints,
    ) -> Result<Seen> {
        self.check.took = time::from_std(answer.took);
        self.check.certified_until = answer.certified_until;
        self.check.not_before = answer.retry_after.map(|wait| time::now() + wait);
        let content = answer.content?;
        let mut seen = Seen::Same;
        if let Some(document) = content.document {
            let Extracted { reading, hints } =
                match reading::read(document, request.options, request.wanted, hints).await {
                    Err(ReadError::Unread(fault @ ParseError::NotStarted(_))) => {
                        return Ok(Seen::Fault(fault.to_string()));
                    }
                    read => read?,
                };
            self.hints = hints;
            seen = Seen::Content(reading);
        }
        // Only now, so that a document that could not be read is not taken for a known one.
        self.validators = content.validators;
        Ok(seen)
    }
}
