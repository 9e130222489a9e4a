//! The outbox. A row is queued until it is sent or parked; a parked row can be queued again.

use anyhow::Result;
use sqlx::{AssertSqlSafe, FromRow, Row};

use super::{Db, Topic, Tx, flag::Flag, id_list, readable, without_nul};
use crate::{
    config::redact,
    domain::{
        Address, ChatId, DeliveryId, FileId, Job, JobId, MessageBody, Platform, RunId, TurnId,
    },
    time::{self, Millis},
};

pub struct Outgoing {
    pub chat: ChatId,
    pub body: MessageBody,
    pub turn: Option<TurnId>,
    /// The chat's own conversation did not write it, so it joins the history once delivered.
    pub proactive: bool,
    /// A second row with the same key is dropped.
    pub key: Option<String>,
    /// One for each file that `body` names.
    pub files: Vec<FileId>,
    pub priority: Priority,
    /// The job that it is a reminder of. It tells of the run that was started last.
    pub job: Option<JobId>,
    /// The runs that it tells of, which show it if it is refused.
    pub runs: Vec<RunId>,
}

/// A chat's messages are sent in this order, and within each in the order of their arrival.
#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[repr(i64)]
#[sqlx(no_pg_array)]
pub enum Priority {
    Reply = 0,
    Alert = 1,
    Reminder = 2,
    Notice = 3,
}

impl Outgoing {
    pub fn reply(chat: ChatId, turn: TurnId, body: MessageBody) -> Self {
        Self { turn: Some(turn), ..Self::answer(chat, body) }
    }

    /// A reply that no turn has written.
    pub fn answer(chat: ChatId, body: MessageBody) -> Self {
        Self { proactive: false, ..Self::notice(chat, body, Priority::Reply) }
    }

    pub fn notice(chat: ChatId, body: MessageBody, priority: Priority) -> Self {
        Self {
            chat,
            body,
            turn: None,
            proactive: true,
            key: None,
            files: Vec::new(),
            priority,
            job: None,
            runs: Vec::new(),
        }
    }

    pub fn of_run(self, run: RunId) -> Self {
        Self { runs: vec![run], ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum DeliveryState {
    Queued,
    Sent,
    Parked,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PiecePosition {
    NotLast,
    Last,
}

/// What is known of a try to send that failed.
#[derive(Clone, Copy, PartialEq)]
pub enum Attempt {
    NotDelivered,
    MaybeDelivered,
}

#[derive(Clone, Debug, FromRow)]
pub struct Delivery {
    pub id: DeliveryId,
    #[sqlx(rename = "chat_id")]
    pub chat: ChatId,
    pub body: MessageBody,
    #[sqlx(rename = "turn_id")]
    pub turn: Option<TurnId>,
    #[sqlx(try_from = "Flag")]
    pub proactive: bool,
    pub priority: Priority,
    pub state: DeliveryState,
    #[sqlx(try_from = "i64")]
    pub pieces_sent: usize,
    /// Failed tries since a piece last got through.
    #[sqlx(try_from = "i64")]
    pub attempts: u32,
    /// Those of them that may have arrived all the same.
    pub unsure: i64,
    pub not_before: Millis,
    pub error: Option<String>,
    pub created_at: Millis,
}

impl Db {
    /// The next message for each chat on these platforms. One that is being tried again stays the
    /// next, since the wait that it was given is its whole chat's.
    pub async fn outbox_lanes(
        &mut self,
        platforms: &[Platform],
    ) -> Result<Vec<(ChatId, DeliveryId)>> {
        let heads: Vec<(ChatId, DeliveryId, String)> = sqlx::query_as(
            "SELECT chat_id,
               (SELECT id FROM outbox WHERE state = 'queued' AND chat_id = waiting.chat_id
                ORDER BY attempts = 0, priority, id LIMIT 1),
               (SELECT address FROM chats WHERE chats.id = chat_id)
             FROM (SELECT DISTINCT chat_id FROM outbox WHERE state = 'queued') waiting ORDER BY 2",
        )
        .fetch_all(self.sql())
        .await?;
        // A chat whose address is damaged is listed too, so that its messages get parked.
        let is_elsewhere = |address: &str| {
            address.parse().is_ok_and(|it: Address| !platforms.contains(&it.platform()))
        };
        let served = heads.into_iter().filter(|(.., address)| !is_elsewhere(address));
        Ok(served.map(|(chat, head, _)| (chat, head)).collect())
    }

    /// The first of the messages that wait behind `head`, in its chat and with its priority.
    pub async fn queued_behind(&mut self, head: &Delivery, limit: i64) -> Result<Vec<Delivery>> {
        let query = sqlx::query(
            "SELECT * FROM outbox WHERE state = 'queued' AND chat_id = $1 AND priority = $2
               AND id > $3 ORDER BY id LIMIT $4",
        );
        let query = query.bind(head.chat).bind(head.priority as i64).bind(head.id).bind(limit);
        Ok(readable(&query.fetch_all(self.sql()).await?))
    }

    /// A job's reminders that are still waiting to be sent.
    pub async fn unsent_reminders(&mut self, job: &Job) -> Result<Vec<Delivery>> {
        let query = sqlx::query(
            "SELECT * FROM outbox WHERE state = 'queued' AND chat_id = $1 AND job_id = $2",
        );
        Ok(readable(&query.bind(job.to).bind(job.id).fetch_all(self.sql()).await?))
    }

    pub async fn delivery(&mut self, id: DeliveryId) -> Result<Option<Delivery>> {
        let query = sqlx::query_as("SELECT * FROM outbox WHERE id = $1");
        Ok(query.bind(id).fetch_optional(self.sql()).await?)
    }

    /// Everything queued or parked, oldest first.
    pub async fn undelivered(&mut self) -> Result<Vec<Delivery>> {
        let query = sqlx::query(
            "SELECT * FROM outbox WHERE state = 'queued'
             UNION ALL SELECT * FROM outbox WHERE state = 'parked' ORDER BY 1",
        );
        Ok(readable(&query.fetch_all(self.sql()).await?))
    }

    /// The parked messages that `undelivered` leaves out, since they cannot be read.
    pub async fn damaged_deliveries(&mut self) -> Result<Vec<DeliveryId>> {
        let parked = sqlx::query("SELECT * FROM outbox WHERE state = 'parked' ORDER BY id");
        let rows = parked.fetch_all(self.sql()).await?;
        let damaged = rows.iter().filter(|row| Delivery::from_row(*row).is_err());
        Ok(damaged.map(|row| row.try_get("id")).collect::<Result<_, _>>()?)
    }

    /// What a turn has said in a chat, oldest first.
    pub async fn messages_of_turn(&mut self, turn: TurnId, chat: ChatId) -> Result<Vec<Delivery>> {
        let query =
            sqlx::query_as("SELECT * FROM outbox WHERE turn_id = $1 AND chat_id = $2 ORDER BY id");
        Ok(query.bind(turn).bind(chat).fetch_all(self.sql()).await?)
    }
}

impl Tx {
    pub async fn enqueue_message(&mut self, mut outgoing: Outgoing) -> Result<()> {
        outgoing.body.text = redact(&outgoing.body.text);
        outgoing.body.receipts.iter_mut().for_each(|line| *line = redact(line));
        self.notify(Topic::Outbox);
        let ids: Vec<DeliveryId> = sqlx::query_scalar(
            "INSERT INTO outbox (key, chat_id, body, turn_id, proactive, created_at, priority, job_id)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (key) DO NOTHING RETURNING id",
        )
        .bind(outgoing.key)
        .bind(outgoing.chat)
        .bind(&outgoing.body)
        .bind(outgoing.turn)
        .bind(i64::from(outgoing.proactive))
        .bind(time::now())
        .bind(outgoing.priority as i64)
        .bind(outgoing.job)
        .fetch_all(self.sql())
        .await?;
        let Some(id) = ids.first() else { return Ok(()) };
        if let Some(job) = outgoing.job {
            outgoing.runs.extend(self.last_run(job).await?);
        }
        for run in outgoing.runs {
            self.link_message(run, *id).await?;
        }
        self.attach_files(*id, &outgoing.files).await
    }

    /// Has one queued message say `body`, in place of itself and of `others`. Their rows stay, for
    /// the sake of their keys.
    pub async fn merge_messages(
        &mut self,
        into: DeliveryId,
        body: &MessageBody,
        others: impl Iterator<Item = DeliveryId>,
    ) -> Result<()> {
        let rewrite = sqlx::query("UPDATE outbox SET body = $2 WHERE id = $1");
        rewrite.bind(into).bind(body).execute(self.sql()).await?;
        let others = id_list(others);
        let absorb = format!(
            "UPDATE outbox SET state = 'sent', message_id = 'merged into {into}' WHERE id IN ({others})"
        );
        sqlx::query(AssertSqlSafe(absorb)).execute(self.sql()).await?;
        let relink =
            format!("UPDATE run_messages SET outbox_id = {into} WHERE outbox_id IN ({others})");
        sqlx::query(AssertSqlSafe(relink)).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn has_message(&mut self, key: &str) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM outbox WHERE key = $1");
        Ok(query.bind(key).fetch_optional(self.sql()).await?.is_some())
    }

    /// Records the platform's id for one more piece. Returns false if the row was not queued.
    pub async fn piece_sent(
        &mut self,
        id: DeliveryId,
        message_id: &str,
        piece: PiecePosition,
    ) -> Result<bool> {
        let query = sqlx::query(
            "UPDATE outbox SET pieces_sent = pieces_sent + 1, message_id = $2, state = $3,
               attempts = 0, unsure = 0, error = NULL
             WHERE id = $1 AND state = 'queued'",
        );
        let state = match piece {
            PiecePosition::NotLast => DeliveryState::Queued,
            PiecePosition::Last => DeliveryState::Sent,
        };
        let query = query.bind(id).bind(message_id).bind(state);
        Ok(query.execute(self.sql()).await?.rows_affected() == 1)
    }

    pub async fn postpone(
        &mut self,
        id: DeliveryId,
        until: Millis,
        why: &str,
        attempt: Attempt,
    ) -> Result<()> {
        let query = sqlx::query(
            "UPDATE outbox SET not_before = $2, error = $3, attempts = attempts + 1,
               unsure = unsure + $4
             WHERE id = $1 AND state = 'queued'",
        );
        query
            .bind(id)
            .bind(until)
            .bind(without_nul(&redact(why)))
            .bind(i64::from(attempt == Attempt::MaybeDelivered))
            .execute(self.sql())
            .await?;
        Ok(())
    }

    pub async fn park(&mut self, id: DeliveryId, why: &str) -> Result<()> {
        let park =
            "UPDATE outbox SET state = 'parked', error = $2 WHERE id = $1 AND state = 'queued'";
        sqlx::query(park).bind(id).bind(without_nul(&redact(why))).execute(self.sql()).await?;
        let mark = sqlx::query(
            "UPDATE run_messages
             SET refusal = (SELECT error FROM outbox WHERE id = $1 AND state = 'parked')
             WHERE outbox_id = $1",
        );
        mark.bind(id).execute(self.sql()).await?;
        Ok(())
    }

    /// Queues one parked message again, or all of them. Returns how many.
    pub async fn unpark(&mut self, id: Option<DeliveryId>) -> Result<u64> {
        self.notify(Topic::Outbox);
        let unmark = sqlx::query(
            "UPDATE run_messages SET refusal = NULL WHERE outbox_id IN
               (SELECT id FROM outbox WHERE state = 'parked' AND id = COALESCE($1, id))",
        );
        unmark.bind(id).execute(self.sql()).await?;
        let query = sqlx::query(
            "UPDATE outbox SET state = 'queued', attempts = 0, unsure = 0, not_before = 0,
                error = NULL
             WHERE state = 'parked' AND id = COALESCE($1, id)",
        );
        Ok(query.bind(id).execute(self.sql()).await?.rows_affected())
    }

    /// Gives up the parked messages up to `last`. Returns how many.
    pub async fn discard_up_to(&mut self, last: DeliveryId) -> Result<u64> {
        let query = sqlx::query("DELETE FROM outbox WHERE state = 'parked' AND id <= $1");
        Ok(query.bind(last).execute(self.sql()).await?.rows_affected())
    }

    /// Gives up a parked message. Returns how many there were with that id.
    pub async fn discard(&mut self, id: DeliveryId) -> Result<u64> {
        let query = sqlx::query("DELETE FROM outbox WHERE state = 'parked' AND id = $1");
        Ok(query.bind(id).execute(self.sql()).await?.rows_affected())
    }
}
