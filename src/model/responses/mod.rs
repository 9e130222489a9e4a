//! OpenAI's Responses API. Nothing is stored with the provider, so its reasoning comes back
//! encrypted and is replayed with each request.

mod reply;
mod request;

use super::{Attempt, Fault};
use crate::domain::{Reply, Usage};

pub async fn complete(attempt: Attempt<'_>) -> Result<(Reply, Option<Usage>), Fault> {
    let Attempt { server, request, meter, .. } = attempt;
    let post = server.post("responses", request::body(attempt), request::tools(request));
    let mut assembly = reply::Assembly::default();
    server
        .stream(post, request.begin_within, meter, |data| assembly.take(data, request.listener))
        .await?;
    assembly.finish(source(attempt), request.prefix.serial)
}

/// The same model's fields from Chat Completions mean nothing here, nor these there.
fn source(attempt: Attempt<'_>) -> String {
    format!("{} responses", attempt.server.source())
}
