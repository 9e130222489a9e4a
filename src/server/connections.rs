//! Accepting connections, with a limit on their number and on the time to a whole request.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::Router;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, Id, JoinSet},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{capacity::descriptors, sync::lock};

/// It also closes a connection that is idle between requests.
const HEADERS_WITHIN: Duration = Duration::from_secs(10);
const LARGEST_HEADERS: usize = 32 << 10;
/// When there is no room, a connection that has been idle for this long makes way for a new one.
const SPARED_FOR: Duration = Duration::from_millis(500);
const TRY_AGAIN: Duration = Duration::from_millis(50);
const GRACE: Duration = Duration::from_secs(5);

/// Since when a connection has had no request being answered. `None` while it has one.
type IdleSince = Arc<Mutex<Option<Instant>>>;

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<Id, (AbortHandle, IdleSince)>,
}

pub async fn serve(listener: TcpListener, routes: Router, shutdown: CancellationToken) {
    let mut all = Connections::default();
    let accept = async {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // The caller has gone, or descriptors are short for the moment.
                sleep(TRY_AGAIN).await;
                continue;
            };
            all.make_room().await;
            let idle_since = Arc::new(Mutex::new(Some(Instant::now())));
            let task = answer(stream, routes.clone(), idle_since.clone(), shutdown.clone());
            let task = all.tasks.spawn(task);
            all.open.insert(task.id(), (task, idle_since));
        }
    };
    shutdown.run_until_cancelled::<_>(accept).await.unwrap_or(());
    drop(listener);
    let _ = timeout(GRACE, async { while all.tasks.join_next().await.is_some() {} }).await;
}

impl Connections {
    async fn make_room(&mut self) {
        loop {
            while let Some(ended) = self.tasks.try_join_next_with_id() {
                self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            if self.open.len() < descriptors::for_the_server() {
                return;
            }
            let idle = self.open.values().filter_map(|(task, since)| Some(((*lock(since))?, task)));
            let longest = idle.min_by_key(|(since, _)| *since);
            if let Some((_, task)) = longest.filter(|(since, _)| since.elapsed() > SPARED_FOR) {
                task.abort();
            }
            if let Ok(Some(ended)) = timeout(TRY_AGAIN, self.tasks.join_next_with_id()).await {
                self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
        }
    }
}

async fn answer(
    stream: TcpStream,
    routes: Router,
    idle_since: IdleSince,
    shutdown: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|request| {
        *lock(&idle_since) = None;
        let response = routes.call(request);
        async {
            let response = response.await;
            *lock(&idle_since) = Some(Instant::now());
            response
        }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADERS_WITHIN)
        .max_buf_size(LARGEST_HEADERS)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    // A connection's errors are its caller's: a timeout, a reset or a malformed request.
    if shutdown.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
