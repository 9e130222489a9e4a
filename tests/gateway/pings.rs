//! Whom a message in a shared chat is for, and whom it notifies.

use crate::support::{discord::*, *};

async fn in_a_server() -> World {
    let mut w = World::with_discord().await;
    w.start().await;
    w
}

#[tokio::test]
async fn an_answer_in_a_group_replies_and_none_of_its_names_pings() {
    let w = World::started().await;
    w.model.on("who", [says("Ask @someone_else or [her](tg://user?id=2002).")]);
    let question = w.telegram.say_in(GROUP, MEMBER, "@lapwing_bot who", json!({}));
    let answer = w.telegram.shows(GROUP, "Ask").await;
    assert_eq!(answer.request["reply_parameters"]["message_id"], question["message_id"]);
    lacks(&answer.request.to_string(), &["@someone_else", "href"]);
}

#[tokio::test]
async fn a_reminder_pings_only_its_maker_and_is_read_in_their_zone() {
    let w = in_a_server().await;
    w.discord.slash_in(GENERAL, MEMBER, "timezone", "me Asia/Tokyo");
    w.discord.shows(GENERAL, "Asia/Tokyo").await;
    w.discord.slash_in(GENERAL, MEMBER, "remind", &format!("every day 9:00 pills <@{OWNER}>"));
    has(&w.discord.shows(GENERAL, "Added job 1").await.text, &["09:00 (Asia/Tokyo)"]);
    w.discord.slash_in(GENERAL, MEMBER, "jobs", "run 1");
    let reminder = w.discord.shows(GENERAL, "⏰").await;
    assert!(reminder.text.starts_with('⏰') && reminder.text.contains(&format!("<@{MEMBER}>")));
    assert_eq!(reminder.request["allowed_mentions"]["users"], json!([MEMBER.to_string()]));
    has(&reminder.request["components"].to_string(), &["Done", "Snooze"]);

    w.discord.slash_in(GENERAL, CROWD.start, "jobs", "");
    w.discord.shows(GENERAL, "There are no jobs").await;
    w.discord.slash_in(GENERAL, CROWD.start, "jobs", "snooze 1");
    w.discord.shows(GENERAL, "job 1 is someone else's").await;
}

#[tokio::test]
async fn an_owners_mention_pings_a_role_in_a_channel_that_has_never_written() {
    let w = in_a_server().await;
    until("the server's channels", async || w.sql("SELECT name FROM directory").await.pop()).await;
    let add = |keys: &str| w.discord.say(OWNER, &format!("/jobs set 1 to=#general {keys}"));
    w.discord.say(OWNER, "/remind in 2h handover");
    w.discord.shows(dm(OWNER), "Added job 1").await;
    add("mention=@everyone");
    w.discord.shows(dm(OWNER), "never ping a whole chat").await;
    add(&format!("mention=<@&{SERVER}>"));
    add("mention=<@&999>");
    w.discord.shows(dm(OWNER), "no role 999").await;
    assert_eq!(w.discord.texts(dm(OWNER)).concat().matches("never ping").count(), 2);
    w.discord.say(OWNER, "/jobs set 1 to=<#123456>");
    w.discord.shows(dm(OWNER), "I see no channel").await;
    add("mention=\"@on call\"");
    w.discord.shows(dm(OWNER), "pinging the role On call").await;
    w.discord.say(OWNER, "/jobs run 1");
    let allowed = &w.discord.shows(GENERAL, "⏰ handover").await.request["allowed_mentions"];
    assert_eq!((&allowed["roles"], &allowed["users"]), (&json!([ON_CALL.to_string()]), &json!([])));
}

#[tokio::test]
async fn a_member_cannot_mention_and_an_unknown_chat_lists_no_others_in_a_group() {
    let w = World::started().await;
    w.ask(MEMBER, "hello").await;
    let say = |from, text| w.telegram.say_in(GROUP, from, text, json!({}));
    say(MEMBER, "/remind in 2h tea");
    w.telegram.shows(GROUP, "Added job 1").await;
    say(MEMBER, "/jobs set 1 mention=@someone_else");
    w.telegram.shows(GROUP, "only an owner can set `mention`").await;
    say(OWNER, "/remind in 1h standup mention=@someone_else");
    w.telegram.shows(GROUP, "/remind takes no keys").await;
    say(OWNER, "/watch push to=nowhere");
    lacks(&w.telegram.shows(GROUP, "no chat is called").await.text, &["2002"]);
}

#[tokio::test]
async fn private_commands_are_answered_to_their_giver_alone() {
    let w = in_a_server().await;
    w.discord.slash_in(GENERAL, OWNER, "grants", "");
    let response = until("a response", async || w.discord.state().responses.pop()).await;
    assert_eq!(response["data"]["flags"], 64);
    w.settle().await;
    w.discord.say_in(GENERAL, OWNER, "/usage", json!({}));
    eventually("a direct message", || !w.discord.sent(dm(OWNER)).is_empty()).await;
    has(&w.discord.texts(dm(OWNER)).concat(), &["tokens in"]);
    w.discord.shows(GENERAL, "I have answered in a direct message").await;
    lacks(&w.discord.texts(GENERAL).concat(), &["tokens in"]);
}

#[tokio::test]
async fn discord_completes_zones_and_only_the_jobs_that_one_sees() {
    let w = in_a_server().await;
    w.discord.say(OWNER, "/remind in 2h handover");
    w.discord.shows(dm(OWNER), "Added job 1").await;
    let offered = async |from, name, text| {
        w.discord.complete(from, name, text);
        let response = until("choices", async || w.discord.state().responses.pop()).await;
        response["data"]["choices"].to_string()
    };
    has(&offered(OWNER, "timezone", "toky").await, &["Asia/Tokyo"]);
    has(&offered(OWNER, "jobs", "pause ").await, &["handover", "\"pause 1\""]);
    lacks(&offered(MEMBER, "jobs", "pause ").await, &["handover"]);
}

#[tokio::test]
async fn a_member_forgets_only_their_own_facts() {
    let w = World::started().await;
    let say = |from, text| w.telegram.say_in(GROUP, from, text, json!({}));
    say(MEMBER, "/memory save I like tea");
    w.telegram.shows(GROUP, "Saved").await;
    say(CROWD.start, "/memory forget tea");
    w.telegram.shows(GROUP, "someone else saved that").await;
    say(MEMBER, "/memory forget tea");
    w.telegram.shows(GROUP, "Forgot: I like tea").await;
}
