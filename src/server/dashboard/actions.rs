//! What the buttons do. Each leads back to where it was pressed, with its result.

use anyhow::{Context, Result};
use axum::{Extension, Form, extract::State, response::Redirect};
use serde::Deserialize;

use super::{
    address::Local,
    visit::{Report, Visit, Visiting},
};
use crate::{
    access,
    app::App,
    domain::{DeliveryId, JobVerb, Role},
    errors::ensure,
    jobs,
    jobs::{Actor, prose},
    server::{Refusal, Shared},
    store::Tx,
    text,
};

const JOB_VERBS: [JobVerb; 5] =
    [JobVerb::Pause, JobVerb::Resume, JobVerb::Run, JobVerb::Acknowledge, JobVerb::Remove];
const NO_SUCH_BUTTON: &str = "there is no such button";

#[derive(Deserialize)]
pub struct Press {
    #[serde(default)]
    proof: String,
    verb: String,
    /// A job, a tag, a message or a pairing code.
    id: String,
    /// When a pause ends by itself.
    #[serde(default)]
    until: String,
    #[serde(default)]
    back: String,
}

pub async fn act(
    State(app): Shared,
    Extension(visit): Visiting,
    Form(press): Form<Press>,
) -> Result<Redirect, Refusal> {
    visit.check(&press.proof)?;
    let back = Local::parse(&press.back);
    match carry_out(&app, &visit, &press).await {
        Ok(()) => {}
        Err(Refusal(status, why))
            if status.is_client_error() && back.is_some() && visit.session.is_some() =>
        {
            let mut tx = app.store.write_without_sync().await?;
            visit.tell(&mut tx, Report::Refused(why)).await?;
            tx.commit().await?;
        }
        Err(refusal) => return Err(refusal),
    }
    Ok(back.unwrap_or_else(Local::home).redirect())
}

async fn carry_out(app: &App, visit: &Visit, press: &Press) -> Result<(), Refusal> {
    let mut tx = app.store.write().await?;
    let message = || press.id.parse::<DeliveryId>().context(NO_SUCH_BUTTON);
    let done = match press.verb.as_str() {
        "pair" => access::pair(&app.config(), &mut tx, &press.id, Role::Member).await?,
        "retry" => to_messages("Queued again:", tx.unpark(Some(message()?)).await?)?,
        "retry-all" => to_messages("Queued again:", tx.unpark(None).await?)?,
        "discard" => to_messages("Discarded", tx.discard(message()?).await?)?,
        "discard-all" => to_messages("Discarded", tx.discard_up_to(message()?).await?)?,
        _ => to_jobs(&mut tx, press).await?,
    };
    visit.tell(&mut tx, Report::Done(done)).await?;
    Ok(tx.commit().await?)
}

fn to_messages(did: &str, count: u64) -> Result<String> {
    ensure!(count > 0, "that is no longer parked; it has been sent again or discarded");
    Ok(format!("{did} {}.", text::counted(count.try_into()?, "message")))
}

async fn to_jobs(tx: &mut Tx, press: &Press) -> Result<String, Refusal> {
    let verb = press.verb.parse().ok().filter(|verb| JOB_VERBS.contains(verb));
    let verb = verb.context(NO_SUCH_BUTTON)?;
    let change = match press.until.trim() {
        "" => jobs::prepare_verb(tx, Actor::Operator, verb, &press.id).await?,
        end => jobs::prepare_timed(tx, Actor::Operator, verb, &press.id, end).await?,
    };
    Ok(prose::outcome(&change.apply(tx).await?, prose::Reader::Person))
}
