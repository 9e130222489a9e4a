//! Access given at run time: people, pairing codes and grants.

use anyhow::Result;
use sqlx::FromRow;

use super::{Db, Tx, without_nul};
use crate::{
    domain::{ChatId, GrantId, Person},
    time::{self, Millis, Zone},
};

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Access {
    Owner,
    Member,
    Banned,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum GrantKind {
    Group,
    Command,
    Host,
}

#[derive(FromRow)]
pub struct Grant {
    pub id: GrantId,
    pub subject: String,
    pub detail: String,
}

#[derive(FromRow)]
pub struct Pairing {
    pub code: String,
    pub person: Person,
    pub name: String,
    #[sqlx(rename = "chat_id")]
    pub chat: ChatId,
    pub expires_at: Millis,
}

impl Db {
    pub async fn access(&mut self, person: Person) -> Result<Option<Access>> {
        let query = sqlx::query_scalar(
            "SELECT access FROM people WHERE person = $1 AND access IS NOT NULL",
        );
        Ok(query.bind(person).fetch_optional(self.sql()).await?)
    }

    pub async fn name_of(&mut self, person: Person) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT name FROM people WHERE person = $1");
        Ok(query.bind(person).fetch_optional(self.sql()).await?)
    }

    /// Their name, or else their id.
    pub async fn shown_name(&mut self, person: Person) -> Result<String> {
        let name = self.name_of(person).await?.filter(|name| !name.trim().is_empty());
        Ok(name.unwrap_or_else(|| person.to_string()))
    }

    /// The zone that a person has set for themselves, or else for their direct chat.
    pub async fn own_zone(&mut self, person: Person) -> Result<Option<Zone>> {
        let query = sqlx::query_scalar(
            "SELECT COALESCE((SELECT zone FROM people WHERE person = $1),
               (SELECT zone FROM chats WHERE person = $1 AND zone IS NOT NULL ORDER BY id LIMIT 1))",
        );
        Ok(query.bind(person).fetch_one(self.sql()).await?)
    }

    pub async fn people(&mut self) -> Result<Vec<(Person, String, Option<Access>)>> {
        let query = sqlx::query_as("SELECT person, name, access FROM people ORDER BY name");
        Ok(query.fetch_all(self.sql()).await?)
    }

    pub async fn grants(&mut self, kind: GrantKind) -> Result<Vec<Grant>> {
        let query =
            sqlx::query_as("SELECT id, subject, detail FROM grants WHERE kind = $1 ORDER BY id");
        Ok(query.bind(kind).fetch_all(self.sql()).await?)
    }

    pub async fn is_granted(&mut self, kind: GrantKind, subject: &str) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM grants WHERE kind = $1 AND subject = $2");
        Ok(query.bind(kind).bind(without_nul(subject)).fetch_optional(self.sql()).await?.is_some())
    }

    /// The codes that have not expired.
    pub async fn pairings(&mut self) -> Result<Vec<Pairing>> {
        let query = sqlx::query_as(
            "SELECT * FROM pairings WHERE expires_at > $1 AND chat_id != 0 ORDER BY expires_at",
        );
        Ok(query.bind(time::now()).fetch_all(self.sql()).await?)
    }

    /// How many of a person's messages were taken in after `since`.
    pub async fn messages_from(&mut self, person: Person, since: Millis) -> Result<i64> {
        let count =
            "SELECT COUNT(*) FROM inbox WHERE person = $1 AND created_at > $2 AND created_at <= $3
            AND key IS NOT NULL";
        // After the clock has been set back, earlier messages seem to lie ahead.
        let count = sqlx::query_scalar(count).bind(person).bind(since).bind(crate::time::now());
        Ok(count.fetch_one(self.sql()).await?)
    }
}

impl Tx {
    /// Keeps a person's name, so that an owner can find their id.
    pub async fn upsert_person(&mut self, person: Person, name: &str) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO people (person, name) VALUES ($1, $2)
             ON CONFLICT (person) DO UPDATE SET name = $2 WHERE people.name != $2",
        );
        query.bind(person).bind(without_nul(name)).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_own_zone(&mut self, person: Person, zone: Zone) -> Result<()> {
        let query = sqlx::query("UPDATE people SET zone = $2 WHERE person = $1");
        query.bind(person).bind(zone).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_access(&mut self, person: Person, access: Option<Access>) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO people (person, name, access) VALUES ($1, $1, $2)
             ON CONFLICT (person) DO UPDATE SET access = $2",
        );

        query.bind(person).bind(access).execute(self.sql()).await?;
        let spent = sqlx::query("DELETE FROM pairings WHERE person = $1");
        spent.bind(person).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn grant(&mut self, kind: GrantKind, subject: &str, detail: &str) -> Result<()> {
        let query = sqlx::query(if self.is_granted(kind, subject).await? {
            "UPDATE grants SET detail = $3 WHERE kind = $1 AND subject = $2"
        } else {
            "INSERT INTO grants (kind, subject, detail) VALUES ($1, $2, $3)"
        });
        query
            .bind(kind)
            .bind(without_nul(subject))
            .bind(without_nul(detail))
            .execute(self.sql())
            .await?;
        Ok(())
    }

    /// Returns false if there was no such grant.
    pub async fn revoke(&mut self, id: GrantId) -> Result<bool> {
        let query = sqlx::query("DELETE FROM grants WHERE id = $1");
        Ok(query.bind(id).execute(self.sql()).await?.rows_affected() == 1)
    }

    /// Stores the code that `lapwing init` prints, in place of any earlier one. It belongs to no
    /// person and no chat, which the table can only express as `terminal` and 0.
    pub async fn add_invitation(&mut self, code: &str, expires_at: Millis) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO pairings (code, person, name, chat_id, expires_at)
             VALUES ($1, 'terminal', '', 0, $2)
             ON CONFLICT (person) DO UPDATE SET code = $1, expires_at = $2",
        );
        query.bind(code).bind(expires_at).execute(self.sql()).await?;
        Ok(())
    }

    /// Uses up an invitation. Returns false if there is none with this code.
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
        .bind(pairing.person)
        .bind(without_nul(&pairing.name))
        .bind(pairing.chat)
        .bind(pairing.expires_at)
        .execute(self.sql())
        .await?;
        Ok(())
    }
}
