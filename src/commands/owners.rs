//! What only owners say: `/pair`, `/ban`, `/allow`, `/grants`, and answers to questions.

use anyhow::{Context, Result, ensure};

use super::{Answer, Invocation};
use crate::{
    access,
    config::HostRule,
    domain::Role,
    store::{Decision, GrantKind},
    text,
    web::Reach,
};

pub async fn pair(call: &Invocation<'_>) -> Result<Answer> {
    const USAGE: &str = "/pair CODE [owner] admits a person, /pair here a group, and /pair revoke ID undoes either.";
    let app = call.app;
    let place = &call.origin.chat.place;
    let mut tx = app.store.write().await?;
    let group = format!("{}:{}", place.address.platform().key(), place.address.id());
    let text = match call.rest.split_once(' ').map_or((call.rest, ""), |(a, b)| (a, b.trim())) {
        ("" | "list", _) if !call.is_private => {
            format!("Ask me in a direct chat for the list. {USAGE}")
        }
        ("" | "list", _) => format!("{}\n\n{USAGE}", access::roster(&app.config(), &mut tx).await?),
        ("here", _) => {
            ensure!(place.is_shared(), "say this in the group that is to be admitted");
            tx.grant(GrantKind::Group, &group, &place.name).await?;
            "Everyone who writes here is now a member here. /pair revoke here undoes that."
                .to_owned()
        }
        ("revoke" | "remove", who) => {
            access::unpair(&mut tx, if who == "here" { &group } else { who }).await?
        }
        (code, role) => {
            ensure!(matches!(role, "" | "owner" | "--owner" | "—owner"), "{USAGE}");
            access::pair(
                &app.config(),
                &mut tx,
                code,
                if role.is_empty() { Role::Member } else { Role::Owner },
            )
            .await?
        }
    };
    Ok(Answer::new(tx, text))
}

pub async fn ban(call: &Invocation<'_>) -> Result<Answer> {
    ensure!(
        !call.rest.is_empty(),
        "reply to their message with /ban, or write /ban ID or /ban NAME"
    );
    let mut tx = call.app.store.write().await?;
    let text = access::ban(&call.app.config(), &mut tx, call.rest, call.origin.person).await?;
    Ok(Answer::new(tx, text))
}

pub async fn allow(call: &Invocation<'_>) -> Result<Answer> {
    if call.rest.is_empty() {
        return grants(call).await;
    }
    let rule: HostRule = call.rest.parse()?;
    let config = call.app.config();
    let reach = Reach { private: vec![rule.clone()], ..Reach::default() };
    let pin = match rule.https_url() {
        Some(url) => call.app.web.untrusted_certificate(&config, &url, &reach).await,
        None => None,
    };
    let mut text = format!("Owners' requests can now reach {rule}.");
    if let Some(pin) = &pin {
        text +=
            &format!(" Its self-signed certificate is accepted until it changes (SHA-256 {pin}).");
    }
    let mut tx = call.app.store.write().await?;
    tx.grant(GrantKind::Host, &rule.to_string(), &pin.unwrap_or_default()).await?;
    Ok(Answer::new(tx, text + " /grants lists and revokes this."))
}

pub async fn grants(call: &Invocation<'_>) -> Result<Answer> {
    const USAGE: &str =
        "/grants revoke NUMBER takes one back, and /allow HOST opens a private address.";
    let mut tx = call.app.store.write().await?;
    if let Some(id) = call.rest.strip_prefix("revoke").or(call.rest.strip_prefix("remove")) {
        let id = id.trim().trim_start_matches('#').parse().ok().context(USAGE)?;
        ensure!(tx.revoke(id).await?, "there is no grant {id}; /grants lists them");
        return Ok(Answer::new(tx, format!("Revoked grant {id}.")));
    }
    ensure!(call.is_private, "ask me in a direct chat for the list");
    let mut lines = String::new();
    for (kind, verb) in [(GrantKind::Command, "run"), (GrantKind::Host, "reach")] {
        for grant in tx.grants(kind).await? {
            lines += &format!("#{} may {verb}: {}\n", grant.id, text::clip(&grant.subject, 500));
        }
    }
    let lines = if lines.is_empty() { "Nothing has been granted.\n" } else { &lines };
    Ok(Answer::new(tx, format!("{lines}\n{USAGE}")))
}

/// `verb` is `approve`, `deny` or `always`.
pub async fn decide(call: &Invocation<'_>, verb: &str) -> Result<Answer> {
    let id = call
        .rest
        .parse()
        .ok()
        .with_context(|| format!("give the question's number, as in /{verb} 3"))?;
    let mut tx = call.app.store.write().await?;
    let Some(commands) =
        tx.decide(id, if verb == "deny" { Decision::Denied } else { Decision::Allowed }).await?
    else {
        return Ok(Answer::new(tx, "That question has been answered already, or has expired."));
    };
    for command in commands.iter().filter(|_| verb == "always") {
        tx.grant(GrantKind::Command, command, "").await?;
    }
    let text = match verb {
        "deny" => "Denied.",
        "always" if !commands.is_empty() => "Allowed from now on. /grants lists and revokes this.",
        _ => "Allowed.",
    };
    Ok(Answer::new(tx, text))
}
