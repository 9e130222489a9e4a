//! Limits on connections, bytes, calls and what is kept.

use std::time::{Duration, SystemTime};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{add_all, with_many_owners};
use crate::{
    http::{answer, client, serving},
    support::{model::delta, *},
};

async fn rest_of(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    let read = tokio::time::timeout(Duration::from_secs(60), stream.read_to_string(&mut answer));
    read.await.unwrap().unwrap();
    answer
}

#[tokio::test]
async fn the_server_refuses_before_it_reads_a_body_and_closes_idle_connections() {
    let (_w, url) = serving().await;
    let connect = async || TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
    let silent = connect().await;
    for (path, status) in [("hook/WRONG", "404"), ("api/notify", "401")] {
        let mut stream = connect().await;
        let head = format!("POST /{path} HTTP/1.1\r\nHost: x\r\nContent-Length: 900000\r\n\r\n");
        stream.write_all(head.as_bytes()).await.unwrap();
        has(&rest_of(stream).await, &[&format!("HTTP/1.1 {status}")]);
    }
    assert_eq!(rest_of(silent).await, "");
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn few_descriptors_are_enough_for_many_hosts_and_idle_callers() {
    use rustix::process::{Resource, Rlimit, prlimit};
    let mut w = with_many_owners().await;
    let address = free_address();
    w.set(&format!("http = {{ listen = '{address}', token = '{}' }}", crate::http::TOKEN));
    w.start().await;
    prlimit(Some(w.pid()), Resource::Nofile, Rlimit { current: Some(160), maximum: Some(160) })
        .unwrap();
    let mut commands = Vec::new();
    for _ in 0..150 {
        commands.push(format!("/watch {} every 1h", site::Site::start().await.html("/", "fine")));
    }
    add_all(&w, &commands).await;
    let mut idle = Vec::new();
    for _ in 0..100 {
        idle.push(TcpStream::connect(address).await.unwrap());
    }
    assert_eq!(answer(client().get(format!("http://{address}/healthz"))).await.0, 200);
    assert_eq!(w.ask(OWNER, "hello").await, "echo hello");
}

#[tokio::test]
async fn files_of_many_chunks_arrive_whole_on_both_platforms_and_leave_nothing() {
    let mut w = World::with_discord().await;
    w.start().await;
    let content: Vec<u8> = (0..1_300_000_u32).map(|at| (at % 251) as u8).collect();
    w.put("large.bin", &content);
    w.tool("message", json!({ "files": ["large.bin"] })).await;
    let path = w.workspace().join("large.bin").display().to_string();
    let chat = discord::dm(OWNER);
    assert!(w.cli(&["send", &format!("discord:{chat}"), "--file", &path]).await.0);
    w.settle().await;
    for sent in [w.telegram.sent(OWNER), w.discord.sent(chat)] {
        assert!(sent[0].file.as_ref().unwrap().1 == content);
    }
    let left = "SELECT 'chunk' FROM file_chunks";
    until("the chunks to go", async || w.sql(left).await.is_empty().then_some(())).await;
}

#[tokio::test]
async fn only_so_many_of_a_steps_calls_are_run() {
    let w = World::started().await;
    let many = (0..2000).fold(says(""), |act, _| act.and_calls("list_dir", json!({})));
    let results = w.turn(OWNER, [many]).await.results();
    assert_eq!(results.len(), 65);
    lacks(&results[..64].concat(), &["Error"]);
    has(&results[64], &["a step can have 64 calls"]);
}

async fn tokens_spent(w: &World) -> Vec<i64> {
    let sums = "SELECT CAST(COALESCE(SUM(input), 0) AS TEXT) FROM usage
        UNION ALL SELECT CAST(COALESCE(SUM(output), 0) AS TEXT) FROM usage";
    w.sql(sums).await.iter().map(|sum| sum.parse().unwrap()).collect()
}

#[tokio::test]
async fn an_endless_answer_is_cut_off_once_and_charged() {
    let w = World::started().await;
    let words = delta(json!({ "content": "and so on ".repeat(1000) }));
    w.model.on("ramble", [Act::writes(vec![format!("data: {words}\n\n").into_bytes(); 400])]);
    has(&w.ask(OWNER, "ramble").await, &["would not end", "model.max_tokens"]);
    assert_eq!(w.model.seen().len(), 1);
    assert!((500_000..510_000).contains(&tokens_spent(&w).await[1]));
}

#[tokio::test]
async fn a_stopped_call_is_charged_and_a_refused_one_is_not() {
    let w = World::started().await;
    w.model.on("refuse", [Act::refuses(400, json!({ "message": "no" }))]);
    w.ask(OWNER, "refuse").await;
    assert_eq!(tokens_spent(&w).await, [0, 0]);
    w.model.on("ponder", [Act::never()]);
    w.telegram.say(OWNER, "ponder");
    w.model.asked("ponder", 0).await;
    w.ask(OWNER, "/stop").await;
    until("the charge", async || (tokens_spent(&w).await[0] > 1000).then_some(())).await;
}

#[tokio::test]
#[cfg(any(debug_assertions, feature = "failpoints"))]
async fn attachments_pictures_and_unclaimed_messages_are_kept_for_a_month() {
    let mut w = World::started().await;
    w.put("cat.png", picture(8, 8));
    w.model.on("look", [calls("read_image", json!({ "path": "cat.png" }))]);
    w.ask(OWNER, "look").await;
    w.telegram.state().refusing.insert(77, telegram::refusal(400, "Bad Request: chat not found"));
    for to in ["terminal", "telegram:77"] {
        assert!(w.cli(&["send", to, "--file", "home/workspace/cat.png"]).await.0);
    }
    w.telegram.shows(OWNER, "chat not found").await;
    let old = ["inbox/7-scan.pdf", "downloads/response-1f", "inbox/mine.txt", "downloads/a.zip"];
    old.iter().for_each(|path| w.put(path, "old"));
    w.put("inbox/8-new.pdf", "new");
    let recent = std::fs::File::open(w.workspace().join("inbox/8-new.pdf")).unwrap();
    recent.set_modified(SystemTime::now() + Duration::from_secs(5 * 86_400)).unwrap();
    let kept = "SELECT 'chunk' FROM file_chunks UNION ALL SELECT 'picture' FROM entries
        WHERE body LIKE '%base64%' UNION ALL SELECT state FROM outbox WHERE chat_id != 1";
    assert_eq!(w.sql(kept).await.len(), 5);

    w.skip(TimeDelta::days(31));
    w.restart().await;
    eventually("the pruning", || w.file(old[1]).is_empty()).await;
    assert_eq!(old.map(|path| w.file(path)), ["", "", "old", "old"]);
    assert_eq!(w.file("inbox/8-new.pdf"), "new");
    assert_eq!(w.sql(kept).await, [""; 0]);
    has(&w.turn(OWNER, []).await.text(), &["The picture cat.png", "no longer shown"]);
}

#[tokio::test]
async fn a_fact_is_saved_only_once_another_process_lets_go_of_the_workspace() {
    let w = World::started().await;
    let other_node = std::fs::File::open(w.workspace()).unwrap();
    other_node.lock().unwrap();
    w.telegram.say(OWNER, "/memory save the cat is Marmalade");
    assert_eq!(w.ask(MEMBER, "meanwhile").await, "echo meanwhile");
    w.put("MEMORY.md", "- the dog is Rex\n");
    drop(other_node);
    w.telegram.shows(OWNER, "Saved").await;
    assert_eq!(w.file("MEMORY.md"), "- the dog is Rex\n- the cat is Marmalade\n");
}
