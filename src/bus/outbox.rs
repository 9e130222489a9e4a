//! Queueing another program's message, and recording a delivery.

use anyhow::Result;

use crate::{
    domain::{FileId, MessageBody, NOTICE_MARK, Person, Place, Work},
    store::{Delivery, NewWork, Outgoing, PiecePosition, Priority, Store, Tx},
    text,
};

const REMEMBERED_CHARS: usize = 4000;

/// Records that the platform took a piece. With the last, a proactive message joins the chat's
/// history, so that "what was that about?" works. Returns the files that are no longer needed.
pub async fn record_piece(
    tx: &mut Tx,
    row: &Delivery,
    message_id: &str,
    piece: PiecePosition,
) -> Result<Vec<FileId>> {
    let is_whole = tx.piece_sent(row.id, message_id, piece).await? && piece == PiecePosition::Last;
    if is_whole && row.proactive {
        let chat = tx.chat(row.chat).await?;
        let sent = text::as_data(&text::head_and_tail(&row.body.text, REMEMBERED_CHARS));
        let note = Work::Note { text: format!("{NOTICE_MARK}\n{sent}") };
        tx.enqueue_work(NewWork::new(&chat, Person::System, &note)).await?;
    }
    if is_whole && !row.body.files.is_empty() {
        tx.detach_files(row.id).await
    } else {
        Ok(Vec::new())
    }
}

/// Queues another program's message.
pub async fn send(
    store: &Store,
    to: &Place,
    body: MessageBody,
    files: Vec<FileId>,
    key: Option<String>,
) -> Result<()> {
    let mut tx = store.write().await?;
    let chat = tx.upsert_chat(to).await?.id;
    let notice = Outgoing::notice(chat, body, Priority::Notice);
    tx.enqueue_message(Outgoing { key, files, ..notice }).await?;
    tx.commit().await
}
