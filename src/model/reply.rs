//! What every provider's reply goes through before anything else sees it.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::{Fault, FaultKind, Request, text_calls};
use crate::{
    domain::{Call, Reply},
    text,
};

/// How many of one reply's calls are run. One more is kept, whose result says so.
pub const MOST_CALLS: usize = 64;

/// Takes out what is not for the user, and gives each call a distinct id and a legal name, without
/// which no later request is accepted.
pub fn tidied(mut reply: Reply, request: Request<'_>) -> Result<Reply, Fault> {
    reply.text = text::without_heading(&text::without_thoughts(&reply.text)).to_owned();
    if reply.calls.is_empty()
        && let calls = text_calls::read(&reply.text, request)
        && !calls.is_empty()
    {
        reply = Reply { text: String::new(), calls, cut_off: reply.cut_off, vendor: None };
    }
    if reply.calls.len() > MOST_CALLS + 1 {
        reply.calls.truncate(MOST_CALLS + 1);
        // It would bring back the calls that are left out.
        reply.vendor = None;
    }
    let mut seen = HashSet::new();
    for call in &mut reply.calls {
        if call.id.is_empty() || !seen.insert(call.id.clone()) {
            call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
        }
        let legal = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        call.name = call.name.trim().chars().map(legal).take(64).collect();
        if call.name.is_empty() {
            call.name = "unnamed".to_owned();
        }
    }
    match (reply.text.is_empty() && reply.calls.is_empty(), reply.cut_off) {
        (false, _) => Ok(reply),
        (true, false) => Err(Fault::new(
            FaultKind::Empty,
            "The model gave an empty answer, so please try again.",
        )),
        (true, true) => Err(Fault::new(
            FaultKind::Rejected,
            "The model used up its output limit before it said anything, so raise model.max_tokens \
             or lower model.reasoning_effort.",
        )),
    }
}

/// What may be shown of an answer that is still arriving.
pub fn preview_of(written: &str) -> String {
    let said = text::without_thoughts(written);
    let said = text::without_heading(&said);
    if text::may_become_heading(said) || text_calls::may_become_call(said) {
        return String::new();
    }
    said.to_owned()
}

pub fn declined() -> Fault {
    Fault::new(FaultKind::Rejected, "The model declined to answer, so rephrase it or send /new.")
}

/// What is left of a reply that the provider's content filter stopped.
pub fn filtered(reply: Reply) -> Result<Reply, Fault> {
    let said = text::without_thoughts(&reply.text);
    if said.is_empty() {
        return Err(declined());
    }
    let text = format!("{said}\n\n(The provider's content filter cut this answer short.)");
    Ok(Reply { text, ..Reply::default() })
}

/// A call's id as most providers accept it. Another provider may have made it.
pub fn wire_id(id: &str) -> String {
    let is_legal =
        id.len() <= 40 && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_legal { id.to_owned() } else { short_wire_id(id) }
}

/// For providers that accept only nine letters and digits.
pub fn short_wire_id(id: &str) -> String {
    let is_legal = id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
    if is_legal { id.to_owned() } else { format!("{:09x}", text::digest(id) >> 28) }
}

/// Some servers refuse a whole request for one old call whose arguments are not an object.
pub fn arguments(call: &Call) -> Option<Map<String, Value>> {
    serde_json::from_str(&call.arguments).ok()
}

/// A count from a server, kept within what sums can hold.
pub fn count(value: &Value) -> Option<i64> {
    value.as_i64().map(|count| count.clamp(0, 1 << 32))
}
