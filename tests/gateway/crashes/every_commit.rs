//! Plays a scenario again and again, killing the gateway on each side of each commit in turn.

mod chatting;
mod monitoring;

use chatting::Platform;
use futures_util::StreamExt;

/// `play` is given the point to kill at, counted from the gateway's start. It returns false if the
/// scenario ended before that point.
async fn kill_at_every_point<F: Future<Output = bool>>(play: impl Fn(u32) -> F) {
    let runs = futures_util::stream::iter(1..).map(play).buffered(3);
    let points = runs.take_while(|killed| std::future::ready(*killed)).count().await;
    assert!(points >= 40, "the scenario had only {points} points");
}

#[tokio::test]
async fn a_turn_on_telegram_keeps_the_promises() {
    kill_at_every_point(|point| chatting::survives_a_kill_at(point, Platform::Telegram)).await;
}

#[tokio::test]
async fn a_turn_on_discord_keeps_the_promises() {
    kill_at_every_point(|point| chatting::survives_a_kill_at(point, Platform::Discord)).await;
}

#[tokio::test]
async fn a_watch_a_push_an_approval_and_a_compaction_keep_the_promises() {
    kill_at_every_point(monitoring::survives_a_kill_at).await;
}
