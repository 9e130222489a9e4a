//! The Chat Completions API, as OpenAI and many others speak it.

mod reply;
mod request;

use super::{Fault, Request, http::Server, quirks::Quirks};
use crate::chat::{Reply, Usage};

pub async fn complete(
    server: &Server,
    request: Request<'_>,
    quirks: Quirks,
) -> Result<(Reply, Option<Usage>), Fault> {
    let post = server.post(
        "chat/completions",
        request::body(server, request, quirks),
        request::tools(server, request),
    );
    let mut assembly = reply::Assembly::default();
    server.stream(post, request.begin_within, |data| assembly.take(data, request.listener)).await?;
    assembly.finish(server.source(), request.prefix.serial)
}
