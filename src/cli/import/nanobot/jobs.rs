//! Storing nanobot's jobs.

use anyhow::Result;
use serde_json::Value;

use crate::{
    access,
    config::{Config, Home},
    import::nanobot::{
        Report,
        jobs::{Task, read},
        words,
    },
    jobs::{self, Imported},
    store::{Store, Tx},
    text, time,
};

pub async fn bring(
    source: &Value,
    home: &Home,
    config: &Config,
    dry_run: bool,
    report: &mut Report,
) -> Result<()> {
    // A dry run makes no database, and in one that exists its transaction is never committed.
    let store = if dry_run && config.database.is_none() && !home.database().exists() {
        None
    } else {
        Some(Store::open(home, config.database.as_ref()).await?)
    };
    for theirs in source["jobs"].as_array().into_iter().flatten() {
        let name = text::one_line(&words(&theirs["name"]).unwrap_or("imported".to_owned()), 60);
        let mut task = match read(theirs, &name, config, time::now()) {
            Ok(task) => task,
            Err(error) => {
                report.left.push(format!("the job {name}: {error:#}"));
                continue;
            }
        };
        let mut line =
            format!("the job {name} ({}) for {}", task.when(time::now()), task.place.address);
        if let Some(store) = &store {
            let mut tx = store.write().await?;
            if access::role(config, &mut tx, task.person, &task.place, None).await?.is_none() {
                task.is_paused = true;
                line += &format!(", paused since {} is not admitted", task.person);
            }
            match add(config, &mut tx, &task).await? {
                Some(Imported::Added(_)) if dry_run => {}
                Some(Imported::Added(_)) => tx.commit().await?,
                Some(Imported::Known(_)) | None => continue,
                Some(Imported::Refused(why)) => {
                    report.left.push(format!("the job {name}: {why:#}"));
                    continue;
                }
            }
        }
        report.brought.push(line);
    }
    Ok(())
}

async fn add(config: &Config, tx: &mut Tx, task: &Task) -> Result<Option<Imported>> {
    let chat = tx.upsert_chat(&task.place).await?.id;
    let stored = tx.jobs(Some(chat)).await?;
    if let Some(job) = stored.iter().find(|job| task.is_stored_as(job, time::now())) {
        return Ok(Some(Imported::Known(job.id)));
    }
    Ok(jobs::import(config, tx, "nanobot", &[task.definition()]).await?.pop())
}
