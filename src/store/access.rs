//! Access given at run time: people, pairing codes and grants.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::{Row, any::AnyRow};

use super::{Db, Tx, parsed, plain, variant, variant_name};
use crate::{
    domain::{ChatId, Person},
    time::{self, Millis},
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Owner,
    Member,
    Banned,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GrantKind {
    Group,
    Command,
    Host,
}

pub struct Grant {
    pub id: i64,
    pub subject: String,
    pub detail: String,
}

pub struct Pairing {
    pub code: String,
    pub person: Person,
    pub name: String,
    pub chat: ChatId,
    pub expires_at: Millis,
}

impl Db {
    pub async fn access(&mut self, person: Person) -> Result<Option<Access>> {
        let query =
            sqlx::query("SELECT access FROM people WHERE person = $1 AND access IS NOT NULL");
        let row = query.bind(person.to_string()).fetch_optional(self.sql()).await?;
        row.map(|row| variant(&row, "access")).transpose()
    }

    pub async fn people(&mut self) -> Result<Vec<(Person, String, Option<Access>)>> {
        let rows = sqlx::query("SELECT * FROM people ORDER BY name").fetch_all(self.sql()).await?;
        let person =
            |row| Ok((parsed(row, "person")?, row.try_get("name")?, variant(row, "access").ok()));
        rows.iter().map(person).collect()
    }

    pub async fn grants(&mut self, kind: GrantKind) -> Result<Vec<Grant>> {
        let query =
            sqlx::query_as("SELECT id, subject, detail FROM grants WHERE kind = $1 ORDER BY id");
        let rows = query.bind(variant_name(&kind)?).fetch_all(self.sql()).await?;
        Ok(rows.into_iter().map(|(id, subject, detail)| Grant { id, subject, detail }).collect())
    }

    pub async fn is_granted(&mut self, kind: GrantKind, subject: &str) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM grants WHERE kind = $1 AND subject = $2");
        Ok(query
            .bind(variant_name(&kind)?)
            .bind(plain(subject))
            .fetch_optional(self.sql())
            .await?
            .is_some())
    }

    /// The codes that have not expired.
    pub async fn pairings(&mut self) -> Result<Vec<Pairing>> {
        let query = sqlx::query(
            "SELECT * FROM pairings WHERE expires_at > $1 AND chat_id != 0 ORDER BY expires_at",
        );
        let pairing = |row: AnyRow| {
            Ok(Pairing {
                code: row.try_get("code")?,
                person: parsed(&row, "person")?,
                name: row.try_get("name")?,
                chat: row.try_get("chat_id")?,
                expires_at: row.try_get("expires_at")?,
            })
        };
        query.bind(time::now()).fetch_all(self.sql()).await?.into_iter().map(pairing).collect()
    }

    /// How many of a person's messages were taken in after `since`.
    pub async fn messages_from(&mut self, person: Person, since: Millis) -> Result<i64> {
        let count =
            "SELECT COUNT(*) FROM inbox WHERE person = $1 AND created_at > $2 AND key IS NOT NULL";
        Ok(sqlx::query_scalar(count)
            .bind(person.to_string())
            .bind(since)
            .fetch_one(self.sql())
            .await?)
    }
}

impl Tx {
    /// Keeps a person's name, so that an owner can find their id.
    pub async fn meet(&mut self, person: Person, name: &str) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO people (person, name) VALUES ($1, $2)
             ON CONFLICT (person) DO UPDATE SET name = $2 WHERE people.name != $2",
        );
        query.bind(person.to_string()).bind(plain(name)).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_access(&mut self, person: Person, access: Option<Access>) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO people (person, name, access) VALUES ($1, $1, $2)
             ON CONFLICT (person) DO UPDATE SET access = $2",
        );
        let access = access.as_ref().map(variant_name).transpose()?;
        query.bind(person.to_string()).bind(access).execute(self.sql()).await?;
        let spent = sqlx::query("DELETE FROM pairings WHERE person = $1");
        spent.bind(person.to_string()).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn grant(&mut self, kind: GrantKind, subject: &str, detail: &str) -> Result<()> {
        let query = sqlx::query(match self.is_granted(kind, subject).await? {
            true => "UPDATE grants SET detail = $3 WHERE kind = $1 AND subject = $2",
            false => "INSERT INTO grants (kind, subject, detail) VALUES ($1, $2, $3)",
        });
        query
            .bind(variant_name(&kind)?)
            .bind(plain(subject))
            .bind(plain(detail))
            .execute(self.sql())
            .await?;
        Ok(())
    }

    /// Returns false if there was no such grant.
    pub async fn revoke(&mut self, id: i64) -> Result<bool> {
        let query = sqlx::query("DELETE FROM grants WHERE id = $1");
        Ok(query.bind(id).execute(self.sql()).await?.rows_affected() == 1)
    }

    /// Uses up the code that `lapwing init` printed, which belongs to no chat.
    pub async fn take_invitation(&mut self, code: &str) -> Result<bool> {
        let query =
            sqlx::query("DELETE FROM pairings WHERE chat_id = 0 AND code = $1 AND expires_at > $2");
        Ok(query.bind(code).bind(time::now()).execute(self.sql()).await?.rows_affected() == 1)
    }

    pub async fn add_pairing(&mut self, pairing: &Pairing) -> Result<()> {
        sqlx::query(
            "INSERT INTO pairings (code, person, name, chat_id, expires_at)
             VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (person) DO UPDATE SET code = $1, name = $3, expires_at = $5",
        )
        .bind(&pairing.code)
        .bind(pairing.person.to_string())
        .bind(plain(&pairing.name))
        .bind(pairing.chat)
        .bind(pairing.expires_at)
        .execute(self.sql())
        .await?;
        Ok(())
    }
}
