//! Anthropic's Messages API, with prompt caching and thinking blocks.

mod reply;
mod request;

use serde_json::json;

use super::{Attempt, Fault};
use crate::domain::{Reply, Usage};

const MOST_PAUSES: usize = 5;

pub async fn complete(attempt: Attempt<'_>) -> Result<(Reply, Option<Usage>), Fault> {
    let Attempt { server, request, meter, .. } = attempt;
    let mut assembly = reply::Assembly::default();
    for _ in 0..=MOST_PAUSES {
        let mut body = request::body(attempt);
        // A paused turn goes on when it is sent back.
        if let (Some(messages), so_far @ [_, ..]) =
            (body["messages"].as_array_mut(), &assembly.resume()[..])
        {
            messages.push(json!({ "role": "assistant", "content": so_far }));
        }
        let post = server.post("messages", body, request::tools(request));
        server
            .stream(post, request.begin_within, meter, |data| assembly.take(data, request.listener))
            .await?;
        if !assembly.is_paused() {
            break;
        }
    }
    assembly.finish(server.source(), request.prefix.serial)
}
