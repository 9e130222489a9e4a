//! `/login` and `/logout`, for MCP servers that use OAuth.

use anyhow::{Context, Result, bail, ensure};

use super::{Answer, Invocation};
use crate::{
    app::App,
    domain::Callback,
    mcp::{Login, Revocation},
    text, time,
};

pub async fn login(call: &Invocation<'_>) -> Result<Answer> {
    ensure!(
        !call.origin.chat.place.is_shared(),
        "a sign-in is private, so send /login in a direct chat with me"
    );
    let text = match Callback::find(call.rest) {
        Some(callback) => {
            let signed_in = finish(call.app, &callback).await?;
            let has_more = call.rest.contains(char::is_whitespace);
            let note = if has_more { "\n\nI read only the address in that message." } else { "" };
            signed_in + note
        }
        None if call.rest.is_empty() => list(call.app).await?,
        None => begin(&named(call.app, call.rest)?).await?,
    };
    call.says(text).await
}

pub async fn logout(call: &Invocation<'_>) -> Result<Answer> {
    let Invocation { app, rest: name, .. } = *call;
    ensure!(!name.is_empty(), "write /logout SERVER; /login lists the servers");
    let login = match named(app, name) {
        Ok(login) => login,
        // The server may have left the config since.
        Err(unknown) => {
            let mut tx = app.store.write().await?;
            ensure!(tx.remove_logins(name).await?, unknown);
            return Ok(Answer::new(tx, format!("I have forgotten the sign-in to {name}.")));
        }
    };
    let revocation = login.sign_out().await?;
    if let Some(server) = app.mcp.get(name) {
        // This is expected to fail, and records whether the server now needs a sign-in.
        let _ = server.reconnect().await;
    }
    let Some(revocation) = revocation else {
        return call.says(format!("I was not signed in to {name}.")).await;
    };
    let by_hand = "you can also withdraw Lapwing's access in your account there";
    let fate = match revocation {
        Revocation::Done => "It has revoked my tokens".to_owned(),
        Revocation::NotOffered => format!("I have deleted my tokens; {by_hand}"),
        Revocation::Failed(why) => {
            format!("I have deleted my tokens, but it did not revoke them ({why:#}); {by_hand}")
        }
    };
    call.says(format!("Signed out of {name}. {fate}.")).await
}

fn named(app: &App, name: &str) -> Result<Login> {
    let config = app.config();
    if let Some(login) = Login::of(&config, name, &app.store) {
        return Ok(login);
    }
    match config.mcp.get(name) {
        Some(_) if config.disables(name) => bail!("{name} is switched off by tools.disable"),
        Some(server) if server.url.is_none() => {
            bail!("{name} is a program on this machine, which gets its keys from mcp.{name}.env")
        }
        Some(_) => bail!("{name} has a fixed token; to sign in, take it out of mcp.{name}.headers"),
        // It is not repeated, since it may be a code.
        None if name.contains(['/', '=', '?']) => bail!(
            "that is not the address where a sign-in ends. Copy all of it from the browser's \
             address bar after you have agreed; it has `code=` and `state=` in it"
        ),
        None => match text::nearest(name, config.mcp.keys().map(String::as_str)) {
            Some(meant) => bail!("there is no MCP server of that name; did you mean {meant}?"),
            None => bail!("there is no MCP server of that name; /login lists them"),
        },
    }
}

async fn list(app: &App) -> Result<String> {
    let mut lines = Vec::new();
    for login in Login::all(&app.config(), &app.store) {
        let name = login.server();
        lines.push(match login.needed().await? {
            Some(need) => need,
            None if login.is_signed_in().await? => {
                format!("MCP server {name}: signed in; /logout {name} ends that")
            }
            None => format!("MCP server {name}: it has not asked for a sign-in"),
        });
    }
    if lines.is_empty() {
        let how = "Add one to the config as [mcp.NAME] with its url, and /reload.";
        return Ok(format!("There is no MCP server to sign in to. {how}"));
    }
    Ok(lines.join("\n"))
}

async fn begin(login: &Login) -> Result<String> {
    let address = login.begin().await?;
    Ok(format!(
        "Open this on any device, and sign in to {}:\n\n{address}\n\nYour browser then goes to {} \
         and may say that it cannot load the page, which is fine. Copy the whole address from its \
         address bar, and send it here within {} as /login ADDRESS",
        login.server(),
        login.redirect_url(),
        time::show_duration(Login::PATIENCE)
    ))
}

async fn finish(app: &App, callback: &Callback) -> Result<String> {
    let state = (callback.state.as_deref())
        .context("that address is cut short; copy all of it, with its `state=`")?;
    for login in Login::all(&app.config(), &app.store) {
        if !login.awaits(state).await? {
            continue;
        }
        login.finish(state, callback).await?;
        let name = login.server();
        let Some(server) = app.mcp.get(name) else { return Ok(format!("Signed in to {name}.")) };
        return Ok(match server.reconnect().await {
            Ok(()) => format!("Signed in to {name}. Tools ready to use: {}.", server.tools().len()),
            Err(error) => format!("Signed in to {name}, but {error:#}"),
        });
    }
    bail!(
        "no sign-in is waiting for that address: it is cut short, was used already, or a newer \
         /login replaced it. /login shows how each server stands"
    )
}
