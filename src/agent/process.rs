//! A background command's row. It is run once: one that had begun before a restart is reported as
//! interrupted.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::reports;
use crate::{
    access,
    app::App,
    crash,
    domain::{Origin, Process},
    sandbox::Exit,
    store,
    store::{FinalState, Queued},
    text, time,
};

const LOGS_KEPT: usize = 50;
const LAST_LINES: usize = 30;
const LAST_BYTES: u64 = 4000;

pub async fn work(app: &App, row: &Queued, process: &Process) -> Result<()> {
    let origin =
        access::origin(&app.config(), &mut app.store.read().await?, row.chat, row.person).await?;
    let mut tx = app.store.write().await?;
    let Some(origin) = origin else {
        tx.finish(row, FinalState::Stopped).await?;
        return tx.commit().await;
    };
    if tx.start_turn(row).await?.is_none() {
        return Ok(());
    }
    tx.commit().await?;
    let log = Process::log(row.id);
    let (state, end) = if row.started {
        (FinalState::Failed, "was interrupted by a restart, and was not run again".to_owned())
    } else {
        match app.turns.run(row.id, run(app, &origin, process, &log)).await {
            None => return Ok(()),
            Some(Ok(Exit::Code(code))) => {
                (FinalState::Done, format!("ended with exit code {code}"))
            }
            Some(Ok(Exit::TimedOut)) => {
                let limit =
                    time::show_duration(time::from_std(Duration::from_secs(process.seconds)));
                (FinalState::Failed, format!("was killed at its limit of {limit}"))
            }
            Some(Err(error)) => (FinalState::Failed, format!("failed: {}", store::explain(&error))),
        }
    };
    let lines = match last_lines(app, &origin, &log).await {
        Ok(lines) if lines.is_empty() => "[no output]".to_owned(),
        Ok(lines) => lines,
        Err(error) => format!("[{error:#}]"),
    };
    let command = text::one_line(&process.command, 200).replace('`', "'");
    let head = format!("Background command {} (`{command}`) {end}.", row.id);
    let text = format!(
        "{head} The user has not seen this. Its output is in `{log}`, and ends:\n{}",
        text::as_data(&lines)
    );
    let fallback = format!("{head}\n\n~~~~\n{lines}\n~~~~");
    let report = || async {
        let mut tx = app.store.write().await?;
        if tx.finish(row, state).await? {
            reports::wake(&mut tx, row, None, text.clone(), fallback.clone()).await?;
        }
        tx.commit().await
    };
    app.until_stored(report).await
}

async fn run(app: &App, origin: &Origin, process: &Process, log: &str) -> Result<Exit> {
    let deadline = Duration::from_secs(process.seconds);
    let shell = access::shell(app, origin, process.on_host, deadline).await?;
    ensure!(
        process.is_approved || !shell.needs_an_owners_word(),
        "there is no sandbox now, so start it again and an owner will be asked"
    );
    let (files, log) = (shell.workspace.clone(), log.to_owned());
    let start = move || {
        files.keep_newest(Process::LOGS, LOGS_KEPT - 1)?;
        files.start_file(&log)
    };
    shell.run_into(&process.command, &process.state, crash::blocking(start).await?).await
}

async fn last_lines(app: &App, origin: &Origin, log: &str) -> Result<String> {
    let (files, log) = (access::workspace(app, origin)?, log.to_owned());
    let end = crash::blocking(move || files.read_end(&log, LAST_BYTES)).await?;
    let end = String::from_utf8_lossy(&end);
    let lines: Vec<&str> = end.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).collect();
    Ok(lines[lines.len().saturating_sub(LAST_LINES)..].join("\n"))
}
