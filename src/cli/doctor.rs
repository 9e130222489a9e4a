//! `lapwing doctor`.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use futures_util::future::join_all;

use super::checks::{self, Finding, Grade};
use crate::{
    access,
    app::App,
    browser,
    config::{Config, Home},
    domain::Platform,
    model,
    sandbox::{Exit, Jail, Shell, Workspace},
    skills,
    tools::Toolbox,
};

pub async fn run(home: Home, tools: &Toolbox) -> ExitCode {
    let findings = examine(home, tools).await;
    findings.iter().for_each(|finding| super::print(&finding.to_string()));
    if findings.iter().any(|it| it.grade == Grade::Failure) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

async fn examine(home: Home, tools: &Toolbox) -> Vec<Finding> {
    let config = match Config::load(&home) {
        Ok(config) => config,
        Err(error) => return vec![Finding::of("config", Err(error))],
    };
    let named = if home.config().exists() {
        home.config().display().to_string()
    } else {
        "none; using the environment".to_owned()
    };
    let local = async {
        match App::open(home.clone(), tools.names()).await {
            Ok(app) => {
                let config = Finding::of("config", app.check_tool_names().map(|()| named));
                [config].into_iter().chain(examine_home(&app).await).collect()
            }
            Err(error) => vec![Finding::of("database", Err(error))],
        }
    };
    let embeddings = async {
        let made = model::embed(&config, config.embeddings.as_ref()?, &["lapwing"]).await;
        let made =
            made.map_err(|error| anyhow::anyhow!("{error:#}; check the keys under [embeddings]"));
        Some(Finding::of("embeddings", made.map(|_| "answers".to_owned())))
    };
    let (mut all, channels, models, search, voice, embeddings) = tokio::join!(
        local,
        join_all([Platform::Telegram, Platform::Discord].map(|it| checks::channel(&config, it))),
        join_all(
            (0..config.models.len().max(1)).map(|number| checks::model(&config, tools, number))
        ),
        checks::search(&config),
        checks::voice(&config),
        embeddings,
    );
    all.extend(channels.into_iter().chain(models).chain([search, voice]).chain(embeddings));
    all
}

async fn examine_home(app: &App) -> Vec<Finding> {
    let config = app.config();
    let mut all =
        database(app).await.unwrap_or_else(|error| vec![Finding::of("database", Err(error))]);
    all.push(sandbox(app).await);
    all.push(browser(app).await);
    let found = Workspace::named(&app.home, &config, "workspace".to_owned())
        .map(|files| skills::find(&files, &config.exec.env));
    let problems = found.iter().flatten().filter_map(|it| Some((&it.name, it.problem.as_ref()?)));
    let problems: Vec<_> = problems
        .map(|(name, why)| Finding::new(Grade::Warning, &format!("skill {name}"), why))
        .collect();
    all.push(Finding::of(
        "skills",
        found.map(|found| format!("{} usable", found.len() - problems.len())),
    ));
    all.extend(problems);
    app.mcp.start(&config);
    let servers = app.mcp.all().into_iter().map(|server| async move {
        let listed = server.connected().await.map(|_| {
            let left_out: String =
                server.set_aside().iter().map(|why| format!("; left out {why}")).collect();
            format!("{} tools{left_out}", server.tools().len())
        });
        Finding::of(&format!("mcp {}", server.name), listed)
    });
    all.extend(join_all(servers).await);
    app.mcp.stop().await;
    if config.http.token.as_ref().is_some_and(|token| token.expose().len() < 16) {
        all.push(Finding::new(
            Grade::Warning,
            "http",
            "the token is short enough to guess; make one with `openssl rand -hex 24`",
        ));
    }
    all
}

async fn database(app: &App) -> Result<Vec<Finding>> {
    app.store.verify().await?;
    let config = app.config();
    let mut db = app.store.read().await?;
    let mut all = vec![Finding::new(Grade::Fine, "database", "sound")];
    for node in db.nodes().await?.into_iter().filter(|_| app.store.is_shared()) {
        all.push(if app.home.mark_of(&node.id).exists() {
            Finding::new(Grade::Fine, "node", format!("{} shares this home", node.name))
        } else {
            Finding::new(
                Grade::Failure,
                "node",
                format!("{} has another home folder; mount the same one on every node", node.name),
            )
        });
    }
    if let parked @ 1.. = db.counts().await?.parked {
        all.push(Finding::new(
            Grade::Warning,
            "outbox",
            format!("{parked} messages are parked; `lapwing outbox` says why"),
        ));
    }
    let has_owner = access::has_owner(&config, &mut db).await?;
    if !has_owner && !config.platform_urls().is_empty() {
        all.push(Finding::new(
            Grade::Warning,
            "owner",
            "there is none; write to the bot, then run `lapwing pair CODE`",
        ));
    }
    Ok(all)
}

async fn sandbox(app: &App) -> Finding {
    let config = app.config();
    let jail = app.jail().await;
    if config.disables("exec") {
        return Finding::new(Grade::Off, "sandbox", "commands are switched off");
    }
    if matches!(jail, Jail::Off | Jail::Missing) {
        return Finding::new(Grade::Warning, "sandbox", jail.to_string());
    }
    let tried = async {
        let workspace = Workspace::named(&app.home, &config, "workspace".to_owned())?;
        let shell = Shell {
            home: app.home.clone(),
            config,
            workspace,
            jail,
            timeout: Duration::from_secs(30),
            secrets: <_>::default(),
        };
        let ran = shell.run("true", "").await?;
        anyhow::ensure!(
            ran.exit == Exit::Code(0),
            "a command failed in it ({}); try another exec.sandbox",
            ran.stderr.trim()
        );
        Ok(jail.to_string())
    };
    Finding::of("sandbox", tried.await)
}

async fn browser(app: &App) -> Finding {
    let config = app.config();
    let program = match browser::find(&config) {
        Ok(program) => program,
        Err(why) if config.browser.program.is_none() => {
            return Finding::new(Grade::Off, "browser", why.to_string());
        }
        Err(why) => return Finding::of("browser", Err(why)),
    };
    let started = app.browser.try_out(&config).await;
    app.browser.stop().await;
    match started {
        Ok((version, Jail::Off)) => {
            let text = format!(
                "{version} at {}, with only its own sandbox to keep it from Lapwing's home",
                program.display()
            );
            Finding::new(Grade::Warning, "browser", text)
        }
        Ok((version, jail)) => Finding::new(
            Grade::Fine,
            "browser",
            format!("{version} at {}, in {jail}", program.display()),
        ),
        // Nobody has asked for the browser that happens to be installed.
        Err(why) if config.browser.program.is_none() => {
            Finding::new(Grade::Warning, "browser", format!("{why:#}"))
        }
        Err(why) => Finding::of("browser", Err(why)),
    }
}
