//! `lapwing pair`.

use anyhow::Result;

use crate::bus::Bus;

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

pub async fn run(bus: &Bus, args: Args) -> Result<String> {
    let mut tx = bus.store.write().await?;
    let answer = match (args.code, args.revoke) {
        (Some(code), _) => bus.pair(&mut tx, &code, args.owner).await?,
        (None, Some(who)) => bus.unpair(&mut tx, &who).await?,
        (None, None) => bus.roster(&mut tx).await?,
    };
    tx.commit().await?;
    Ok(answer)
}
