//! `lapwing pair`.

use anyhow::Result;

use crate::{access, app::App, domain::Role};

#[derive(clap::Args)]
pub struct Args {
    /// The code that the bot gave them; without it, list who has access
    code: Option<String>,
    /// Make them an owner, with every tool
    #[arg(long, requires = "code")]
    owner: bool,
    /// Take back a person's or group's pairing, or lift a ban
    #[arg(long, value_name = "ID", conflicts_with = "code", allow_hyphen_values = true)]
    revoke: Option<String>,
}

pub async fn run(app: &App, args: Args) -> Result<String> {
    let mut tx = app.store.write().await?;
    let answer = match (args.code, args.revoke) {
        (Some(code), _) => {
            access::pair(
                &app.config(),
                &mut tx,
                &code,
                if args.owner { Role::Owner } else { Role::Member },
            )
            .await?
        }
        (None, Some(who)) => access::unpair(&mut tx, &who).await?,
        (None, None) => access::roster(&app.config(), &mut tx).await?,
    };
    tx.commit().await?;
    Ok(answer)
}
