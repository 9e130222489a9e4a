//! The outbox. A row is queued until it is sent or parked; a parked row can be queued again.

use anyhow::Result;
use serde::Deserialize;
use sqlx::{Row, any::AnyRow};

use super::{Bell, Db, Lane, Tx, json, plain, to_json, variant};
use crate::{
    config::redact,
    domain::{ChatId, Platform, Speech, TurnId},
    time::{self, Millis},
};

pub struct Outgoing {
    pub chat: ChatId,
    pub speech: Speech,
    pub turn: Option<TurnId>,
    /// The chat's own conversation did not write it, so it joins the history once delivered.
    pub proactive: bool,
    /// A second row with the same key is dropped.
    pub key: Option<String>,
    /// The content of each of the speech's files.
    pub contents: Vec<Vec<u8>>,
}

impl Outgoing {
    pub fn reply(chat: ChatId, turn: TurnId, speech: Speech) -> Self {
        Self { chat, speech, turn: Some(turn), proactive: false, key: None, contents: Vec::new() }
    }

    pub fn notice(chat: ChatId, speech: Speech) -> Self {
        Self { chat, speech, turn: None, proactive: true, key: None, contents: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    Queued,
    Sent,
    Parked,
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub id: i64,
    pub chat: ChatId,
    pub speech: Speech,
    pub turn: Option<TurnId>,
    pub proactive: bool,
    pub state: DeliveryState,
    pub pieces_sent: usize,
    /// Failed tries since a piece last got through.
    pub attempts: u32,
    /// Those of them that may have arrived all the same.
    pub unsure: i64,
    pub not_before: Millis,
    pub error: Option<String>,
    pub created_at: Millis,
}

fn delivery(row: AnyRow) -> Result<Delivery> {
    Ok(Delivery {
        id: row.try_get("id")?,
        chat: row.try_get("chat_id")?,
        speech: json(&row, "body")?,
        turn: row.try_get("turn_id")?,
        proactive: row.try_get::<i64, _>("proactive")? == 1,
        state: variant(&row, "state")?,
        pieces_sent: row.try_get::<i64, _>("pieces_sent")?.try_into()?,
        attempts: row.try_get::<i64, _>("attempts")?.try_into()?,
        unsure: row.try_get("unsure")?,
        not_before: row.try_get("not_before")?,
        error: row.try_get("error")?,
        created_at: row.try_get("created_at")?,
    })
}

impl Db {
    /// The next message for each chat on these platforms.
    pub async fn outbox_lanes(&mut self, platforms: &[Platform]) -> Result<Vec<Lane>> {
        let heads: Vec<(i64, i64, String)> = sqlx::query_as(
            "SELECT chat_id, MIN(id), (SELECT address FROM chats WHERE chats.id = chat_id)
             FROM outbox WHERE state = 'queued' GROUP BY chat_id ORDER BY 2",
        )
        .fetch_all(self.sql())
        .await?;
        let served = |address: &str| platforms.iter().any(|on| address.starts_with(on.key()));
        Ok(heads.into_iter().filter(|head| served(&head.2)).map(|head| (head.0, head.1)).collect())
    }

    pub async fn delivery(&mut self, id: i64) -> Result<Option<Delivery>> {
        let query = sqlx::query("SELECT * FROM outbox WHERE id = $1");
        query.bind(id).fetch_optional(self.sql()).await?.map(delivery).transpose()
    }

    pub async fn outbox_file(&mut self, id: i64, place: usize) -> Result<Vec<u8>> {
        let query = sqlx::query_scalar(
            "SELECT content FROM outbox_files WHERE outbox_id = $1 AND place = $2",
        );
        Ok(query.bind(id).bind(i64::try_from(place)?).fetch_one(self.sql()).await?)
    }

    /// Everything queued or parked, oldest first.
    pub async fn undelivered(&mut self) -> Result<Vec<Delivery>> {
        let query = sqlx::query(
            "SELECT * FROM outbox WHERE state = 'queued'
             UNION ALL SELECT * FROM outbox WHERE state = 'parked' ORDER BY 1",
        );
        query.fetch_all(self.sql()).await?.into_iter().map(delivery).collect()
    }

    /// What a turn has said in a chat, oldest first.
    pub async fn said_by(&mut self, turn: TurnId, chat: ChatId) -> Result<Vec<Delivery>> {
        let query =
            sqlx::query("SELECT * FROM outbox WHERE turn_id = $1 AND chat_id = $2 ORDER BY id");
        query.bind(turn).bind(chat).fetch_all(self.sql()).await?.into_iter().map(delivery).collect()
    }
}

impl Tx {
    pub async fn say(&mut self, mut outgoing: Outgoing) -> Result<()> {
        outgoing.speech.text = redact(&outgoing.speech.text);
        self.ring(Bell::Outbox);
        let ids: Vec<i64> = sqlx::query_scalar(
            "INSERT INTO outbox (key, chat_id, body, turn_id, proactive, created_at)
             VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (key) DO NOTHING RETURNING id",
        )
        .bind(outgoing.key)
        .bind(outgoing.chat)
        .bind(to_json(&outgoing.speech)?)
        .bind(outgoing.turn)
        .bind(i64::from(outgoing.proactive))
        .bind(time::now())
        .fetch_all(self.sql())
        .await?;
        let Some(id) = ids.first() else { return Ok(()) };
        for (content, place) in outgoing.contents.into_iter().zip(0_i64..) {
            let add = "INSERT INTO outbox_files (outbox_id, place, content) VALUES ($1, $2, $3)";
            sqlx::query(add).bind(*id).bind(place).bind(content).execute(self.sql()).await?;
        }
        Ok(())
    }

    pub async fn drop_files(&mut self, id: i64) -> Result<()> {
        let query = sqlx::query("DELETE FROM outbox_files WHERE outbox_id = $1");
        query.bind(id).execute(self.sql()).await?;
        Ok(())
    }

    /// Records the platform's id for one more piece. Returns false if the row was not queued.
    pub async fn piece_sent(&mut self, id: i64, message_id: &str, last: bool) -> Result<bool> {
        let query = sqlx::query(
            "UPDATE outbox SET pieces_sent = pieces_sent + 1, message_id = $2, state = $3,
               attempts = 0, unsure = 0, error = NULL
             WHERE id = $1 AND state = 'queued'",
        );
        let query = query.bind(id).bind(message_id).bind(if last { "sent" } else { "queued" });
        Ok(query.execute(self.sql()).await?.rows_affected() == 1)
    }

    pub async fn postpone(
        &mut self,
        id: i64,
        until: Millis,
        why: &str,
        unsure: bool,
    ) -> Result<()> {
        let query = sqlx::query(
            "UPDATE outbox SET not_before = $2, error = $3, attempts = attempts + 1,
               unsure = unsure + $4
             WHERE id = $1 AND state = 'queued'",
        );
        query
            .bind(id)
            .bind(until)
            .bind(plain(&redact(why)))
            .bind(i64::from(unsure))
            .execute(self.sql())
            .await?;
        Ok(())
    }

    pub async fn park(&mut self, id: i64, why: &str) -> Result<()> {
        let park =
            "UPDATE outbox SET state = 'parked', error = $2 WHERE id = $1 AND state = 'queued'";
        sqlx::query(park).bind(id).bind(plain(&redact(why))).execute(self.sql()).await?;
        Ok(())
    }

    /// Queues one parked message again, or all of them. Returns how many.
    pub async fn unpark(&mut self, id: Option<i64>) -> Result<u64> {
        self.ring(Bell::Outbox);
        let query = sqlx::query(
            "UPDATE outbox SET state = 'queued', attempts = 0, unsure = 0, not_before = 0,
                error = NULL
             WHERE state = 'parked' AND id = COALESCE($1, id)",
        );
        Ok(query.bind(id).execute(self.sql()).await?.rows_affected())
    }

    /// Gives up a parked message. Returns how many there were with that id.
    pub async fn discard(&mut self, id: i64) -> Result<u64> {
        let query = sqlx::query("DELETE FROM outbox WHERE state = 'parked' AND id = $1");
        Ok(query.bind(id).execute(self.sql()).await?.rows_affected())
    }
}
