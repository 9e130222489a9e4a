//! nanobot's `config.json`.

use anyhow::{Context, Result, bail};
use serde_json::Value;
use toml_edit::Array;

use super::{Report, at, words};
use crate::config::{Draft, Provider, redact};

pub fn bring(source: &Value, draft: &mut Draft, report: &mut Report) {
    let mut left = Vec::new();
    // Each part is tried by itself, so that one that Lapwing would refuse spoils no other.
    let mut part = |path: &[&str], fill: &mut dyn FnMut(&mut Draft) -> Result<()>| {
        let mut tried = draft.clone();
        let name = path.join(".");
        if draft.has(path) {
            return;
        }
        match fill(&mut tried).and_then(|()| tried.config()) {
            Ok(_) if tried.has(path) => {
                *draft = tried;
                report.brought.push(name);
            }
            Ok(_) => {}
            Err(error) => report.left.push(redact(&format!("{name}: {error:#}"))),
        }
    };
    part(&["timezone"], &mut |draft| {
        plain(draft, &["timezone"], at(source, "agents.defaults.timezone"))
    });
    part(&["model"], &mut |draft| model(source, draft));
    for (name, channel) in entries(at(source, "channels"))
        .filter(|(_, it)| it["enabled"] == true || words(&it["token"]).is_some())
    {
        if !["telegram", "discord"].contains(&name) || channel["enabled"] == false {
            left.push(format!(
                "the {name} channel, which is switched off or which Lapwing does not have"
            ));
            continue;
        }
        let variable = format!("{}_BOT_TOKEN", name.to_uppercase());
        part(&[name, "token"], &mut |draft| {
            secret(draft, &[name, "token"], &variable, &channel["token"])
        });
        part(&["proxy"], &mut |draft| {
            secret(draft, &["proxy"], "LAPWING_PROXY", &channel["proxy"])
        });
        let mut ids = Vec::new();
        for allowed in at(channel, "allowFrom").as_array().into_iter().flatten().filter_map(words) {
            match allowed.split('|').next().and_then(|id| id.parse::<i64>().ok()) {
                Some(id) => ids.push(id),
                None => left.push(format!("`{allowed}` in {name}'s allowFrom: Lapwing admits by id, or with `lapwing pair`")),
            }
        }
        // An owner can run commands, so that is not handed out wholesale.
        for (role, ids) in [("owners", ids.get(..1)), ("members", ids.get(1..))] {
            let ids = ids.filter(|ids| !ids.is_empty());
            part(&[name, role], &mut |draft| {
                ids.iter().for_each(|ids| draft.set(&[name, role], Array::from_iter(ids.to_vec())));
                Ok(())
            });
        }
        left.extend((ids.len() > 1).then(|| {
            format!(
                "full rights for everyone on {name}: the first is an owner and the rest are members"
            )
        }));
        left.extend(
            (at(channel, "groupPolicy") == "open")
                .then(|| format!("{name}'s open groups: say /pair here and /listen all in each")),
        );
    }
    let search = at(source, "tools.web.search");
    match words(&search["provider"]).filter(|provider| provider != "brave") {
        Some(name) if name == "searxng" && words(at(search, "baseUrl")).is_some() => {
            part(&["search"], &mut |draft| {
                draft.set(&["search", "provider"], "searxng");
                plain(draft, &["search", "api_url"], at(search, "baseUrl"))
            })
        }
        Some(other) => left.push(format!(
            "search through {other}: Lapwing needs a Brave key or the address of a SearXNG"
        )),
        None => part(&["search", "api_key"], &mut |draft| {
            secret(draft, &["search", "api_key"], "BRAVE_API_KEY", at(search, "apiKey"))
        }),
    }
    part(&["web", "allow_private"], &mut |draft| {
        list(draft, &["web", "allow_private"], at(source, "tools.ssrfWhitelist"))
    });
    for (name, server) in entries(at(source, "tools.mcpServers")) {
        part(&["mcp", name], &mut |draft| mcp(name, server, draft));
    }
    for path in ["agents.defaults.fallbackModels", "modelPresets", "transcription"] {
        let is_set = at(source, path).as_array().is_some_and(|it| !it.is_empty())
            || entries(at(source, path)).next().is_some();
        left.extend(is_set.then(|| {
            format!("{path}: see model.fallback, model.choices and [voice] in the example config")
        }));
    }
    report.left.append(&mut left);
}

fn entries(json: &Value) -> impl Iterator<Item = (&str, &Value)> {
    json.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

fn plain(draft: &mut Draft, path: &[&str], value: &Value) -> Result<()> {
    words(value).into_iter().for_each(|text| draft.set(path, text));
    Ok(())
}

fn list(draft: &mut Draft, path: &[&str], value: &Value) -> Result<()> {
    let items = value.as_array().filter(|items| !items.is_empty());
    items
        .into_iter()
        .for_each(|items| draft.set(path, items.iter().filter_map(words).collect::<Array>()));
    Ok(())
}

fn secret(draft: &mut Draft, path: &[&str], variable: &str, value: &Value) -> Result<()> {
    match words(value) {
        // It is in a variable already, and stays there.
        Some(text) if text.contains("${") => draft.set(path, text),
        Some(text) if draft.env.get(variable).is_some_and(|known| known != text) => {
            draft.set_secret(path, &format!("NANOBOT_{variable}"), &text);
        }
        Some(text) => draft.set_secret(path, variable, &text),
        None => {}
    }
    Ok(())
}

fn model(source: &Value, draft: &mut Draft) -> Result<()> {
    let defaults = at(source, "agents.defaults");
    let Some(full_name) = words(&defaults["model"]) else { return Ok(()) };
    let is_set_up =
        |(_, it): &(&str, &Value)| words(at(it, "apiKey")).or(words(at(it, "apiBase"))).is_some();
    let set_up: Vec<_> = entries(&source["providers"]).filter(is_set_up).collect();
    let (vendor, bare_name) = full_name.split_once('/').unwrap_or(("", &full_name));
    let wanted = [defaults["provider"].as_str().unwrap_or_default(), vendor, "openrouter"];
    let found =
        wanted.iter().find_map(|name| set_up.iter().find(|it| it.0 == *name)).or(set_up.first());
    let (name, settings) = *found.context("no provider has a key or an address")?;
    let provider = Provider::all().find(|it| it.key() == name);
    match (provider, words(at(settings, "apiBase"))) {
        (None, None) => bail!(
            "Lapwing has no preset for {name}; set model.base_url to its OpenAI-compatible address"
        ),
        (Some(provider), _) => draft.set(&["model", "provider"], provider.key()),
        _ => {}
    }
    draft.set(
        &["model", "name"],
        if vendor == name && bare_name != "auto" { bare_name } else { &full_name },
    );
    plain(draft, &["model", "base_url"], at(settings, "apiBase"))?;
    if let Some(tokens) = at(defaults, "contextWindowTokens").as_i64() {
        draft.set(&["model", "context_tokens"], tokens);
    }
    let variable = provider.and_then(Provider::key_variable).unwrap_or("MODEL_API_KEY");
    secret(draft, &["model", "api_key"], variable, at(settings, "apiKey"))
}

fn mcp(name: &str, server: &Value, draft: &mut Draft) -> Result<()> {
    if server["type"] == "sse" {
        bail!("it uses the older SSE transport; give Lapwing its streamable HTTP address");
    }
    let (key, table) =
        if words(&server["command"]).is_some() { ("command", "env") } else { ("url", "headers") };
    plain(draft, &["mcp", name, key], &server[key])?;
    list(draft, &["mcp", name, "args"], &server["args"])?;
    for (field, value) in entries(&server[table]) {
        let variable = format!("MCP_{name}_{field}")
            .to_uppercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        secret(draft, &["mcp", name, table, field], &variable, value)?;
    }
    let only = at(server, "enabledTools")
        .as_array()
        .is_some_and(|tools| !tools.iter().any(|it| it == "*"));
    if only || words(&server["cwd"]).is_some() {
        bail!(
            "Lapwing has no enabledTools or cwd; add it by hand, with unwanted tools in tools.disable"
        );
    }
    Ok(())
}
