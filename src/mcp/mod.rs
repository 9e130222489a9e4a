//! MCP servers. Each is supervised on its own, so that one's failure is only a tool's error.

mod connection;
mod errors;
mod http;
mod login;
mod network;
mod requests;
mod schema;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, Weak, atomic::AtomicBool},
    time::Duration,
};

use anyhow::{Result, anyhow};
use connection::Session;
use futures_util::future::join_all;
pub use login::{Login, Revocation, logins_needed};
use tokio::{
    sync::{Notify, watch},
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    config::{Config, McpServer},
    domain::ToolSpec,
    store::Store,
    sync::lock,
};

const START_DEADLINE: Duration = Duration::from_secs(60);
const NEEDS_TASKS: &str = "it runs only as an MCP task, and those are not supported";

pub struct Servers {
    all: Mutex<BTreeMap<String, Arc<Server>>>,
    tasks: TaskTracker,
    store: Store,
}

#[derive(Default)]
pub struct Server {
    pub name: String,
    settings: McpServer,
    login: Option<Arc<Login>>,
    state: watch::Sender<State>,
    /// Asks for a new connection now.
    nudge: Notify,
    stop: CancellationToken,
    /// A call went unanswered, so the server may be stuck.
    has_timed_out: AtomicBool,
}

#[derive(Default)]
struct State {
    /// The supervisor owns it, so that it can close it.
    session: Option<Weak<Session>>,
    /// Kept while the server is down, so that conversations keep their prefix.
    tools: Vec<Remote>,
    set_aside: Vec<String>,
    /// The own names of tools that turned out to need tasks.
    task_tools: BTreeSet<String>,
    instructions: Option<String>,
    has_resources: bool,
    problem: Option<String>,
    /// The problem is one that only an owner's sign-in can mend.
    needs_login: bool,
    attempts: u64,
}

#[derive(Clone)]
pub struct Remote {
    /// With a name and a schema that providers accept.
    pub spec: ToolSpec,
    pub own_name: String,
}

impl Servers {
    pub fn new(store: Store) -> Self {
        Self { all: Mutex::default(), tasks: TaskTracker::new(), store }
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Server>>> {
        lock(&self.all)
    }

    fn launch(&self, config: &Config, name: &str) -> Option<Arc<Server>> {
        let settings = config.mcp.get(name).filter(|_| !config.disables(name))?.clone();
        let login = Login::of(config, name, &self.store).map(Arc::new);
        let server =
            Arc::new(Server { name: name.to_owned(), settings, login, ..Server::default() });
        self.tasks.spawn(connection::supervise(server.clone(), config.into()));
        Some(server)
    }

    pub fn start(&self, config: &Config) {
        *self.lock() = config
            .mcp
            .keys()
            .filter_map(|name| Some((name.clone(), self.launch(config, name)?)))
            .collect();
    }

    /// Follows a new config. A changed server replaces a working one only if it starts, or asks
    /// for a sign-in. Returns what went wrong.
    pub async fn update(&self, config: &Config) -> Vec<String> {
        self.lock().retain(|name, server| {
            let is_wanted = config.mcp.contains_key(name) && !config.disables(name);
            if !is_wanted {
                server.stop.cancel();
            }
            is_wanted
        });
        let renew = async |name: &String| {
            let old = self.get(name).filter(|old| old.state.borrow().session.is_some());
            if let Some(old) =
                old.as_ref().filter(|old| Some(&old.settings) == config.mcp.get(name))
            {
                let needed = old.login.as_ref()?.needed().await;
                return needed
                    .unwrap_or_else(|error| Some(format!("MCP server {name}: {error:#}")));
            }
            let new = self.launch(config, name)?;
            let problem = new.connected().await.err().map(|error| format!("{error:#}"));
            // Only the server that is in place can be signed in to.
            if problem.is_some() && old.is_some() && !new.state.borrow().needs_login {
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
        let state = self.state.borrow();
        state.tools.iter().filter(|it| !state.task_tools.contains(&it.own_name)).cloned().collect()
    }

    /// The tools that could not be offered, each with the reason.
    pub fn set_aside(&self) -> Vec<String> {
        let state = self.state.borrow();
        let task_tools = state.task_tools.iter().map(|name| format!("{name}: {NEEDS_TASKS}"));
        state.set_aside.iter().cloned().chain(task_tools).collect()
    }

    /// What the server wants a model to know about its tools.
    pub fn instructions(&self) -> Option<String> {
        self.state.borrow().instructions.clone().filter(|text| !text.trim().is_empty())
    }

    /// The name of the tool that reads its resources, if it has any.
    pub fn resource_tool(&self) -> Option<String> {
        let state = self.state.borrow();
        let mut name = format!("{}read_resource", schema::prefix(&self.name));
        while state.tools.iter().any(|tool| tool.spec.name == name) {
            name.push('_');
        }
        state.has_resources.then_some(name)
    }

    /// Opens a new session, since one belongs to whoever was signed in when it began.
    pub async fn reconnect(&self) -> Result<()> {
        self.state.send_modify(|state| state.session = None);
        self.connected().await.map(drop)
    }

    /// If it is down, waits for one more try.
    pub async fn connected(&self) -> Result<Arc<Session>> {
        let mut state = self.state.subscribe();
        let live = |state: &State| {
            state.session.as_ref()?.upgrade().filter(|it| !it.is_transport_closed())
        };
        let before = state.borrow().attempts;
        if let Some(session) = live(&state.borrow()) {
            return Ok(session);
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
}
