//! Fetches a watch's source and reads what it gave, with a limit on how many do so at once.

use std::time::Instant;

use anyhow::Result;
use tokio::sync::Semaphore;

use super::{
    Options,
    conditions::{Check, Seen},
    reading::{self, Extracted, Hints},
    sources::{Answer, CacheValidators, NoAnswer, Request, Source},
};
use crate::{config::redact, sync::KeyedSemaphore, time, web::Target};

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
        Ok(answer) => probed.take_in(answer, request.options, hints).await,
        Err(NoAnswer::NotAllowed(why)) => return Err(why),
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
    async fn take_in(&mut self, answer: Answer, options: &Options, hints: Hints) -> Result<Seen> {
        self.check.took = time::from_std(answer.took);
        self.check.certified_until = answer.certified_until;
        let content = answer.content?;
        let mut seen = Seen::Same;
        if let Some(document) = content.document {
            let Extracted { reading, hints } = reading::read(document, options, hints).await?;
            self.hints = hints;
            seen = Seen::Content(reading);
        }
        // Only now, so that a document that could not be read is not taken for a known one.
        self.validators = content.validators;
        Ok(seen)
    }
}
