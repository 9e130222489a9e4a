//! The dashboard on two nodes.

use super::{
    client,
    operator::{Operator, signed_in},
};
use crate::support::*;

#[tokio::test]
async fn a_session_and_its_end_count_on_every_node() {
    if std::env::var_os("LAPWING_TEST_POSTGRES").is_none() {
        return left_out("a test of two nodes needs LAPWING_TEST_POSTGRES");
    }
    let (mut w, first) = signed_in().await;
    w.ask(OWNER, "/remind in 1h tea").await;
    let address = free_address();
    w.set(&format!("http.listen = '{address}'"));
    let _node = w.spawn();
    let second = Operator { url: format!("http://{address}"), cookie: first.cookie.clone() };
    until("the second node", async || client().get(&second.url).send().await.ok()).await;
    let page = first.open("/").await;
    has(&second.press(&page, "Pause tea", &[]).await.report(), &["Paused job 1"]);
    second.press(&page, "Sign out", &[]).await;
    assert_eq!(first.open("/").await.status, 401);
}
