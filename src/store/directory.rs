//! The channels and roles that Discord has described.

use anyhow::Result;
use sqlx::FromRow;

use super::{Db, Tx, readable, without_nul};

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct Listing {
    pub id: i64,
    pub server: i64,
    pub kind: ListingKind,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum ListingKind {
    Channel,
    /// One that the bot may not view.
    HiddenChannel,
    Role,
}

impl Db {
    pub async fn directory(&mut self) -> Result<Vec<Listing>> {
        Ok(readable(
            &sqlx::query("SELECT * FROM directory ORDER BY id").fetch_all(self.sql()).await?,
        ))
    }
}

impl Tx {
    pub async fn list(&mut self, listing: &Listing) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO directory (id, server, kind, name) VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET server = $2, kind = $3, name = $4",
        );
        let Listing { id, server, kind, name } = listing;
        query.bind(id).bind(server).bind(kind).bind(without_nul(name)).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn unlist(&mut self, id: i64) -> Result<()> {
        sqlx::query("DELETE FROM directory WHERE id = $1").bind(id).execute(self.sql()).await?;
        Ok(())
    }
}
