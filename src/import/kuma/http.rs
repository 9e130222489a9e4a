//! The request of an HTTP monitor, and the statuses that it accepts.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::{content, data::Monitor};
use crate::import::{lenient::Text, plan::Plan};

const USUAL_REDIRECTS: f64 = 10.0;

type Statuses = BTreeSet<u16>;

pub fn plan(monitor: &Monitor, plan: &mut Plan) -> Result<()> {
    let is_https = plan.web_address(&monitor.url.0)?.scheme() == "https";
    let kind = monitor.kind.given().unwrap_or_default();
    let accepted = if kind == "real-browser" {
        plan.set("render", true);
        if monitor.remote_browser.given().is_some() {
            plan.note("it uses this machine's browser, and not the remote one");
        }
        (200..400).collect()
    } else {
        request(monitor, plan);
        accepted(monitor).context("its accepted status codes are damaged")?
    };
    let reads_content = match kind {
        "keyword" => content::keyword(monitor, plan),
        "json-query" => content::json_query(monitor, plan),
        _ => false,
    };
    statuses(monitor, accepted, reads_content, plan);
    if monitor.ignore_tls.0 && is_https {
        plan.ignores_certificates = true;
        plan.doubt("it ignored bad certificates; its /allow line below accepts the present one");
    } else if monitor.ignore_tls.0 {
        plan.note("if it is redirected to HTTPS, a bad certificate is no longer ignored");
    } else if is_https && !reads_content && !monitor.expiry_notification.0 {
        plan.note("it also warns before the certificate expires");
    }
    Ok(())
}

fn request(monitor: &Monitor, plan: &mut Plan) {
    let body = monitor.body.given();
    plan.method_and_body(monitor.method.given(), body);
    let content_type = body.and_then(|body| match monitor.http_body_encoding.given() {
        Some("xml") => Some("text/xml; charset=utf-8"),
        Some("form") => Some("application/x-www-form-urlencoded"),
        // A watch calls such a body JSON by itself.
        _ if body.starts_with(['{', '[']) => None,
        _ => Some("application/json"),
    });
    let mut headers = Vec::from_iter(content_type.map(|it| ("content-type".into(), it.into())));
    headers.extend(authorization(monitor, plan).map(|it| ("authorization".into(), it)));
    match serde_json::from_str::<BTreeMap<String, Text>>(monitor.headers.given().unwrap_or("{}")) {
        Ok(own) => headers.extend(own.into_iter().map(|(name, value)| (name, value.0))),
        Err(_) => plan.doubt("its headers are left out, since they are not a JSON object"),
    }
    plan.headers(headers);
    if monitor.proxy_id.given().is_some() {
        plan.doubt("it does not use its own proxy; `proxy` in config.toml is one for all requests");
    }
    if monitor.cache_bust.0 {
        plan.note("it adds no random parameter to get past caches");
    }
    if let Some(family) = monitor.ip_family.given() {
        plan.doubt(format!("it connects by either IP version, and not only by {family}"));
    }
}

fn authorization(monitor: &Monitor, plan: &mut Plan) -> Option<String> {
    match monitor.auth_method.given()? {
        "basic" => {
            let pair = format!("{}:{}", monitor.basic_auth_user.0, monitor.basic_auth_pass.0);
            Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
        }
        "bearer" => Some(format!("Bearer {}", monitor.bearer_token.0)),
        other => {
            plan.doubt(format!("it does not sign in, since Lapwing has no {other} authentication"));
            None
        }
    }
}

fn accepted(monitor: &Monitor) -> Option<Statuses> {
    let json = monitor.accepted_statuscodes_json.given().unwrap_or(r#"["200-299"]"#);
    let mut all = Statuses::new();
    for Text(range) in serde_json::from_str::<Vec<Text>>(json).ok()? {
        let (low, high) = range.split_once('-').unwrap_or((&range, &range));
        let code = |end: &str| end.trim().parse::<u16>().ok().filter(|it| (100..1000).contains(it));
        all.extend(code(low)?..=code(high)?);
    }
    Some(all).filter(|all| !all.is_empty())
}

/// Kuma judges the status after its redirects. A watch follows each redirect, unless it accepts that
/// status and reads no content.
fn statuses(monitor: &Monitor, accepted: Statuses, reads_content: bool, plan: &mut Plan) {
    let is_a_redirect = |code: &u16| (300..400).contains(code);
    let most_redirects = monitor.maxredirects.map_or(USUAL_REDIRECTS, |it| it.0);
    let follows = most_redirects > 0.0;
    let accepts_redirects = accepted.iter().any(is_a_redirect);
    let mut fine = accepted;
    if monitor.upside_down.0 && !reads_content {
        plan.doubt(format!(
            "it was upside down, so it is down on status {} and up on any other; but it is also \
             down with no answer at all, which Kuma took as up",
            written(&fine)
        ));
        fine = (200..1000).filter(|code| !fine.contains(code)).collect();
    } else if !follows && accepts_redirects && reads_content {
        plan.doubt("it follows a redirect, where Kuma read the redirect itself");
    } else if !follows && fine.iter().all(is_a_redirect) {
        // Whatever another redirect leads to is not accepted either.
    } else if !follows && ![301, 302, 303, 307, 308].iter().all(|code| fine.contains(code)) {
        plan.note("it follows a redirect whose status is not accepted, which Kuma took as down");
    } else if follows && most_redirects != USUAL_REDIRECTS {
        plan.note(format!("it follows up to 20 redirects, not {most_redirects}"));
    }
    if follows && fine.iter().all(is_a_redirect) {
        plan.doubt("it accepts only redirects, which Kuma followed and this watch does not");
    } else if follows {
        fine.retain(|code| !is_a_redirect(code));
        if accepts_redirects && !monitor.upside_down.0 && monitor.kind.0 != "real-browser" {
            plan.note("a 3xx answer that leads nowhere is down, where Kuma accepted it");
        }
    }
    if !fine.iter().copied().eq(200..300) {
        plan.set("status", written(&fine));
    }
}

fn written(statuses: &Statuses) -> String {
    let codes: Vec<u16> = statuses.iter().copied().collect();
    let range = |run: &[u16]| match run {
        [low, .., high] => format!("{low}-{high}"),
        _ => run.iter().map(u16::to_string).collect(),
    };
    codes.chunk_by(|one, next| one + 1 == *next).map(range).collect::<Vec<_>>().join(",")
}
