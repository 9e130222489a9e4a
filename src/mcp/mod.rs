//! MCP servers. Each is supervised on its own, so that one's failure is only a tool's error.

mod connection;
mod schema;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use futures_util::future::join_all;
use rmcp::{Peer, RoleClient, ServiceError, model::CallToolRequestParams};
use serde_json::{Map, Value};
use tokio::{
    sync::{Notify, watch},
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    chat::ToolSpec,
    config::{Config, McpServer},
    sync::lock,
    time,
};

const CALL_DEADLINE: Duration = Duration::from_secs(120);
const START_DEADLINE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Servers {
    all: Mutex<BTreeMap<String, Arc<Server>>>,
    tasks: TaskTracker,
}

pub struct Server {
    pub name: String,
    settings: McpServer,
    state: watch::Sender<State>,
    /// Asks for a new connection now.
    nudge: Notify,
    stop: CancellationToken,
}

#[derive(Default)]
struct State {
    peer: Option<Peer<RoleClient>>,
    /// Kept while the server is down, so that conversations keep their prefix.
    tools: Vec<Remote>,
    set_aside: Vec<String>,
    problem: Option<String>,
    attempts: u64,
}

#[derive(Clone)]
pub struct Remote {
    /// With a name and a schema that providers accept.
    pub spec: ToolSpec,
    pub own_name: String,
}

impl Servers {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Server>>> {
        lock(&self.all)
    }

    fn launch(&self, config: &Config, name: &str) -> Option<Arc<Server>> {
        let settings = config.mcp.get(name).filter(|_| !config.disables(name))?.clone();
        let (state, nudge, stop) = <_>::default();
        let server = Arc::new(Server { name: name.to_owned(), settings, state, nudge, stop });
        self.tasks.spawn(connection::supervise(server.clone(), config.proxy.clone()));
        Some(server)
    }

    pub fn start(&self, config: &Config) {
        *self.lock() = config
            .mcp
            .keys()
            .filter_map(|name| Some((name.clone(), self.launch(config, name)?)))
            .collect();
    }

    /// Follows a new config. A changed server replaces a working one only if it starts. Returns
    /// what went wrong.
    pub async fn update(&self, config: &Config) -> Vec<String> {
        self.lock().retain(|name, server| {
            let is_wanted = config.mcp.contains_key(name) && !config.disables(name);
            if !is_wanted {
                server.stop.cancel();
            }
            is_wanted
        });
        let renew = async |name: &String| {
            let old = self.get(name).filter(|old| old.state.borrow().peer.is_some());
            if old.as_ref().is_some_and(|old| Some(&old.settings) == config.mcp.get(name)) {
                return None;
            }
            let new = self.launch(config, name)?;
            let problem = new.connected().await.err().map(|error| format!("{error:#}"));
            if problem.is_some() && old.is_some() {
                new.stop.cancel();
                return problem.map(|problem| format!("{problem}. The old one goes on."));
            }
            self.lock().insert(name.clone(), new).inspect(|replaced| replaced.stop.cancel());
            problem
        };
        join_all(config.mcp.keys().map(renew)).await.into_iter().flatten().collect()
    }

    pub async fn stop(&self) {
        self.lock().values().for_each(|server| server.stop.cancel());
        self.tasks.close();
        let _ = timeout(Duration::from_secs(4), self.tasks.wait()).await;
    }

    pub fn all(&self) -> Vec<Arc<Server>> {
        self.lock().values().cloned().collect()
    }

    pub fn get(&self, name: &str) -> Option<Arc<Server>> {
        self.lock().get(name).cloned()
    }

    /// The server that a tool of this name would belong to.
    pub fn owning(&self, tool: &str) -> Option<Arc<Server>> {
        self.lock()
            .values()
            .rfind(|server| tool.starts_with(&schema::prefix(&server.name)))
            .cloned()
    }
}

impl Server {
    pub fn tools(&self) -> Vec<Remote> {
        self.state.borrow().tools.clone()
    }

    /// The tools that could not be offered, each with the reason.
    pub fn set_aside(&self) -> Vec<String> {
        self.state.borrow().set_aside.clone()
    }

    /// If it is down, waits for one more try.
    pub async fn connected(&self) -> Result<Peer<RoleClient>> {
        let mut state = self.state.subscribe();
        let live = |state: &State| state.peer.clone().filter(|peer| !peer.is_transport_closed());
        let (peer, before) = { (live(&state.borrow()), state.borrow().attempts) };
        if let Some(peer) = peer {
            return Ok(peer);
        }
        if before > 0 {
            self.nudge.notify_one();
        }
        let _ = timeout(START_DEADLINE * 2, state.wait_for(|state| state.attempts > before)).await;
        let state = state.borrow();
        live(&state).ok_or_else(|| {
            anyhow!(
                "the MCP server {} is not running: {}",
                self.name,
                state.problem.as_deref().unwrap_or("it does not answer")
            )
        })
    }

    /// Returns the protocol's result. A call is never made twice, since it may have had its effect.
    pub async fn call(&self, tool: &Remote, arguments: Map<String, Value>) -> Result<Value> {
        let (peer, name) = (self.connected().await?, &self.name);
        let deadline = self.settings.timeout.map_or(CALL_DEADLINE, |length| time::to_std(length.0));
        let request = CallToolRequestParams::new(tool.own_name.clone()).with_arguments(arguments);
        let why = match timeout(deadline, peer.call_tool(request)).await {
            Ok(Ok(result)) => return Ok(serde_json::to_value(result)?),
            Ok(Err(ServiceError::McpError(refusal))) => {
                bail!("{name} refused the call: {}", refusal.message)
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer in {} s", deadline.as_secs()),
        };
        self.state.send_modify(|state| state.peer = None);
        self.nudge.notify_one();
        bail!(
            "the MCP server {name} failed ({why}) and is being restarted; the call may or may not have happened"
        )
    }
}
