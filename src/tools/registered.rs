//! One tool as the registry holds it, and the check of a call's arguments against it.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{arguments::Audience, *};
use crate::{
    domain::{Call, ToolSpec},
    errors::bail,
    text,
};

type Running<'a> = BoxFuture<'a, ToolResult>;
type Run = dyn for<'a> Fn(Value, &'a Context) -> Running<'a> + Send + Sync;
type ImpliedAction = fn(&[&str]) -> Option<&'static str>;

/// What becomes of an argument that the schema does not have.
#[derive(Clone, Copy)]
enum UnknownKeys {
    /// The tool is an MCP server's, or takes any key.
    PassedOn,
    Named,
    Refused,
}

/// Arguments that are left out of a tool's schema until their group is loaded.
pub struct Further {
    pub group: &'static str,
    pub arguments: Vec<&'static str>,
    /// The tool without them.
    brief: ToolSpec,
}

pub struct Registered {
    pub spec: ToolSpec,
    pub effect: Effect,
    pub owners_only: bool,
    pub group: Option<String>,
    pub further: Option<Further>,
    pub source: &'static str,
    pub(super) scopes: &'static [Scope],
    audience: Audience,
    pub(super) is_set_up: fn(&Config) -> bool,
    implied_action: ImpliedAction,
    unknown_keys: UnknownKeys,
    unused: fn(&str, &str) -> bool,
    pub(super) run: Box<Run>,
}

impl Registered {
    pub fn new<Args: JsonSchema>(
        name: &str,
        description: String,
        effect: Effect,
        run: impl for<'a> Fn(Value, &'a Context) -> Running<'a> + Send + Sync + 'static,
    ) -> Self {
        let spec = ToolSpec {
            name: name.to_owned(),
            description,
            parameters: arguments::schema::<Args>().into(),
        };
        let is_open = arguments::takes_any_key::<Args>();
        let unknown_keys = if is_open { UnknownKeys::PassedOn } else { UnknownKeys::Named };
        Self { audience: Audience::BuiltIn, unknown_keys, ..Self::with_spec(spec, effect, run) }
    }

    /// For a tool whose schema another program wrote.
    pub fn with_spec(
        spec: ToolSpec,
        effect: Effect,
        run: impl for<'a> Fn(Value, &'a Context) -> Running<'a> + Send + Sync + 'static,
    ) -> Self {
        let scopes = &[Scope::Chat, Scope::Task, Scope::Subagent];
        Self {
            spec,
            effect,
            owners_only: false,
            group: None,
            further: None,
            source: "built in",
            scopes,
            audience: Audience::Server,
            is_set_up: |_| true,
            implied_action: |_| None,
            unknown_keys: UnknownKeys::PassedOn,
            unused: |_, _| false,
            run: Box::new(run),
        }
    }

    pub(super) fn of<T: BuiltInTool>(tool: T) -> Self {
        let description = tool.description();
        let tool = Arc::new(tool);
        let registered =
            Self::new::<T::Args>(T::NAME, description, T::EFFECT, move |arguments, cx| {
                let tool = tool.clone();
                Box::pin(async move { tool.run(arguments::typed(arguments)?, cx).await })
            });
        let further = T::further_arguments().map(|(group, arguments)| {
            let mut schema = registered.spec.parameters.to_value();
            if let Some(properties) = schema["properties"].as_object_mut() {
                properties.retain(|name, _| !arguments.contains(&name.as_str()));
            }
            let brief = ToolSpec { parameters: schema.into(), ..registered.spec.clone() };
            Further { group, arguments, brief }
        });
        Self {
            further,
            owners_only: T::OWNERS_ONLY,
            group: T::GROUP.map(str::to_owned),
            scopes: T::SCOPES,
            is_set_up: T::is_set_up,
            implied_action: T::implied_action,
            unknown_keys: if T::IS_STRICT { UnknownKeys::Refused } else { UnknownKeys::Named },
            unused: T::unused,
            ..registered
        }
    }

    /// As it is offered when these groups are loaded.
    pub(super) fn spec_with(&self, loaded: &[String]) -> &ToolSpec {
        let hidden =
            self.further.as_ref().filter(|it| !loaded.iter().any(|group| group == it.group));
        hidden.map_or(&self.spec, |further| &further.brief)
    }

    pub(super) fn arguments(&self, call: &Call) -> Result<Value> {
        let schema = self.spec.parameters.to_value();
        let mut fields = arguments::read(&call.arguments, &schema, self.audience)?;
        let given = fields.iter().filter(|(_, value)| !arguments::is_empty(value));
        let given: Vec<&str> = given.map(|(name, _)| name.as_str()).collect();
        let actions = schema["properties"]["action"]["enum"].as_array();
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.contains(&"action".into()));
        if let Some(actions) = actions
            && is_required
            && self.audience == Audience::BuiltIn
            && !given.contains(&"action")
        {
            let Some(action) = (self.implied_action)(&given) else {
                let names: Vec<&str> = actions.iter().filter_map(Value::as_str).collect();
                bail!("nothing was run; send the call again with an action: {}", names.join(", "));
            };
            fields.insert("action".to_owned(), action.into());
        }
        Ok(fields.into())
    }

    /// What to add to the result about arguments that have no effect. For a strict tool it is an error.
    pub(super) fn idle_arguments(&self, arguments: &Value) -> Result<Option<String>> {
        let schema = self.spec.parameters.to_value();
        let (Some(known), Some(given)) = (schema["properties"].as_object(), arguments.as_object())
        else {
            return Ok(None);
        };
        let action = arguments["action"].as_str().unwrap_or_default();
        let is_an_action = known
            .get("action")
            .and_then(|it| it["enum"].as_array())
            .is_some_and(|all| all.contains(&action.into()));
        let describe = |key: &String| match text::nearest(key, known.keys().map(String::as_str)) {
            _ if known.contains_key(key) => (is_an_action && (self.unused)(action, key))
                .then(|| format!("`{key}` (no effect with {action})")),
            Some(meant) => Some(format!("`{key}` (did you mean `{meant}`?)")),
            None => Some(format!("`{key}`")),
        };
        let idle = given.keys().filter_map(describe).collect::<Vec<_>>().join(", ");
        match self.unknown_keys {
            _ if idle.is_empty() => Ok(None),
            UnknownKeys::PassedOn => Ok(None),
            UnknownKeys::Named => Ok(Some(format!("\n[Ignored arguments: {idle}]"))),
            UnknownKeys::Refused => {
                let names = known.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                bail!(
                    "nothing was run; send the call again without {idle}. The arguments are: {names}"
                )
            }
        }
    }

    pub(super) fn is_there(&self, cx: &Context) -> bool {
        let config = cx.app.config();
        self.scopes.contains(&cx.scope)
            && !self.group.iter().chain([&self.spec.name]).any(|name| config.disables(name))
    }
}
