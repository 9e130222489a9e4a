//! The Chat Completions API, as OpenAI and many others speak it.

mod gemini;
mod reply;
mod request;

use super::{Attempt, Fault};
use crate::domain::{Reply, Usage};

pub async fn complete(attempt: Attempt<'_>) -> Result<(Reply, Option<Usage>), Fault> {
    let Attempt { server, request, meter, .. } = attempt;
    let post = server.post("chat/completions", request::body(attempt), request::tools(attempt));
    let mut assembly = reply::Assembly::default();
    server
        .stream(post, request.begin_within, meter, |data| assembly.take(data, request.listener))
        .await?;
    assembly.finish(server.source(), request.prefix.serial)
}
