//! Anthropic's Messages API, with prompt caching and thinking blocks.

mod reply;
mod request;

use serde_json::json;

use super::{Fault, Request, http::Server, quirks::Quirks};
use crate::chat::{Reply, Usage};

const MOST_PAUSES: usize = 5;

pub async fn complete(
    server: &Server,
    request: Request<'_>,
    quirks: Quirks,
) -> Result<(Reply, Option<Usage>), Fault> {
    let mut assembly = reply::Assembly::default();
    for _ in 0..=MOST_PAUSES {
        let mut body = request::body(server, request, quirks);
        // A paused turn goes on when it is sent back.
        if let (Some(messages), so_far @ [_, ..]) =
            (body["messages"].as_array_mut(), &assembly.resume()[..])
        {
            messages.push(json!({ "role": "assistant", "content": so_far }));
        }
        let has_version = server.endpoint.base_url.0.path().trim_end_matches('/').ends_with("/v1");
        let post = server.post(
            if has_version { "messages" } else { "v1/messages" },
            body,
            request::tools(request),
        );
        server
            .stream(post, request.begin_within, |data| assembly.take(data, request.listener))
            .await?;
        if !assembly.is_paused() {
            break;
        }
    }
    assembly.finish(server.source(), request.prefix.serial)
}
