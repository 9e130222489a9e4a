//! rmcp's errors in plain words. Its own messages open with type names and leave out the cause.

use rmcp::{
    ServiceError, model::ErrorCode, service::ClientInitializeError,
    transport::DynamicTransportError,
};

use super::{http::HttpError, login::LoginError, network};
use crate::{text, web};

const NEEDS_TOKEN: &str = "check the token in its `headers`, or that the account may use it";
const NEEDS_ENDPOINT: &str = "check that its url is the streamable HTTP one, which often ends in \
    /mcp; the older SSE transport is not supported";

pub fn of_start(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => of_start(fallback),
        ClientInitializeError::TransportError { error, .. } => of_transport(error),
        ClientInitializeError::JsonRpcError(refusal) => {
            format!("it refused to start a session: {}", refusal.message)
        }
        ClientInitializeError::ConnectionClosed(_) => "it ended before it answered".to_owned(),
        ClientInitializeError::ExpectedInitResponse(_)
        | ClientInitializeError::ExpectedInitResult(_) => {
            "its first answer is not that of an MCP server".to_owned()
        }
        other => other.to_string(),
    }
}

pub fn of_request(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(refusal) => refusal.message.to_string(),
        ServiceError::TransportSend(error) => of_transport(error),
        ServiceError::TransportClosed => "it closed the connection".to_owned(),
        ServiceError::UnexpectedResponse => "its answer was not understood".to_owned(),
        ServiceError::InputRequiredRoundsExceeded { max_rounds } => {
            format!("it still asked to be called again after {max_rounds} rounds")
        }
        ServiceError::ResponseTooLarge { max_line_length } => {
            format!("its answer is larger than the limit of {} MB", max_line_length >> 20)
        }
        other => other.to_string(),
    }
}

/// Whether the session is of no more use after this error. A rate limit or an outage leaves it whole.
pub fn ends_session(error: &ServiceError) -> bool {
    match error {
        ServiceError::TransportSend(sending) => {
            !matches!(sending.error.downcast_ref(), Some(HttpError::HttpStatus(_)))
        }
        other => matches!(other, ServiceError::TransportClosed),
    }
}

fn of_transport(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref::<HttpError>() {
        Some(error) => of_http(error),
        None => web::root_cause(&*error.error),
    }
}

pub fn login_in_start(error: &ClientInitializeError) -> Option<&LoginError> {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => login_in_start(fallback),
        ClientInitializeError::TransportError { error, .. } => login_in_transport(error),
        _ => None,
    }
}

pub fn login_in_request(error: &ServiceError) -> Option<&LoginError> {
    match error {
        ServiceError::TransportSend(error) => login_in_transport(error),
        _ => None,
    }
}

fn login_in_transport(error: &DynamicTransportError) -> Option<&LoginError> {
    match error.error.downcast_ref()? {
        HttpError::Io(error) => error.get_ref()?.downcast_ref(),
        _ => None,
    }
}

fn of_http(error: &HttpError) -> String {
    match error {
        HttpError::Client(error) => network::explain(error),
        HttpError::AuthRequired(_) => format!("HTTP 401 Unauthorized; {NEEDS_TOKEN}"),
        HttpError::InsufficientScope(_) => format!("HTTP 403 Forbidden; {NEEDS_TOKEN}"),
        HttpError::UnexpectedContentType(kind) => {
            let kind = kind.as_deref().unwrap_or("no content type");
            format!("it answered with {kind}; {NEEDS_ENDPOINT}")
        }
        HttpError::UnexpectedServerResponse(answer) => {
            let answer = text::one_line(answer, 200);
            let answer = answer.trim_end_matches([':', ' ']);
            // rmcp gives these statuses only as text.
            match answer.strip_prefix("HTTP ").and_then(|rest| rest.get(..3)) {
                Some("401" | "403") => format!("{answer}; {NEEDS_TOKEN}"),
                Some("404" | "405") => format!("{answer}; {NEEDS_ENDPOINT}"),
                _ => answer.to_owned(),
            }
        }
        other => other.to_string(),
    }
}

/// A server that does not know a listing has nothing to list.
pub fn or_empty<T>(listed: Result<Vec<T>, ServiceError>) -> Result<Vec<T>, ServiceError> {
    match listed {
        Err(ServiceError::McpError(refusal)) if refusal.code == ErrorCode::METHOD_NOT_FOUND => {
            Ok(Vec::new())
        }
        other => other,
    }
}
