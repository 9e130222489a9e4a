//! XPath 1.0 over a parsed page. Namespaces are left out, so `//title` finds Atom's too.

use std::{cmp::Ordering, collections::HashMap};

use anyhow::{Result, anyhow};
use dom_query::{Document, NodeId, NodeRef};
use xpath_eval::{EvaluationContext, ExpandedName, Expr, Node, NodeKind, Value};

pub enum Found<'a> {
    Elements(Vec<NodeRef<'a>>),
    /// What an XPath gives that is no element, such as attributes or a count.
    Values(Vec<String>),
}

pub fn find<'a>(expression: &Expr, page: &'a Document) -> Result<Found<'a>> {
    let all: Vec<NodeRef> = [page.root()].into_iter().chain(page.root().descendants_it()).collect();
    let tree = Tree { places: all.iter().map(|node| node.id).zip(0..).collect(), nodes: &all };
    let root = Place { tree: &tree, at: 0, attribute: None };
    let found = xpath_eval::evaluate(expression, &EvaluationContext::new(root));
    Ok(match found.map_err(|why| anyhow!("{why}"))? {
        Value::NodeSet(mut places) => {
            places.sort_by(|one, other| one.document_order(*other));
            if places.iter().all(|place| place.kind() == NodeKind::Element) {
                Found::Elements(places.iter().map(|place| all[place.at]).collect())
            } else {
                Found::Values(places.into_iter().map(Node::string_value).collect())
            }
        }
        other => Found::Values(vec![other.to_xpath_string()]),
    })
}

/// The nodes in document order.
struct Tree<'a> {
    nodes: &'a [NodeRef<'a>],
    places: HashMap<NodeId, usize>,
}

/// A node, or one of its attributes.
#[derive(Clone, Copy)]
struct Place<'a> {
    tree: &'a Tree<'a>,
    at: usize,
    attribute: Option<usize>,
}

impl<'a> Place<'a> {
    fn node(self) -> NodeRef<'a> {
        self.tree.nodes[self.at]
    }

    fn of(self, node: NodeRef) -> Option<Self> {
        Some(Self { at: *self.tree.places.get(&node.id)?, attribute: None, ..self })
    }
}

impl PartialEq for Place<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.document_order(*other).is_eq()
    }
}

impl Eq for Place<'_> {}

impl<'a> Node<'a> for Place<'a> {
    fn kind(self) -> NodeKind {
        match self.node() {
            _ if self.attribute.is_some() => NodeKind::Attribute,
            _ if self.at == 0 => NodeKind::Root,
            node if node.is_element() => NodeKind::Element,
            node if node.is_text() => NodeKind::Text,
            _ => NodeKind::Comment,
        }
    }

    fn parent(self) -> Option<Self> {
        self.of(if self.attribute.is_some() { self.node() } else { self.node().parent()? })
    }

    fn children(self) -> impl Iterator<Item = Self> + 'a {
        let children = self.node().children_it(false).filter(move |_| self.attribute.is_none());
        children.filter(|node| !node.is_doctype()).filter_map(move |node| self.of(node))
    }

    fn attributes(self) -> impl Iterator<Item = Self> + 'a {
        let element = self.node().element_ref().filter(|_| self.attribute.is_none());
        let count = element.map_or(0, |element| element.attrs.len());
        (0..count).map(move |index| Self { attribute: Some(index), ..self })
    }

    fn namespaces(self) -> impl Iterator<Item = Self> + 'a {
        std::iter::empty()
    }

    fn expanded_name(self) -> Option<ExpandedName> {
        let element = self.node().element_ref()?;
        let name = self.attribute.map_or(&element.name, |index| &element.attrs[index].name);
        Some(ExpandedName { namespace_uri: None, local_name: name.local.to_string() })
    }

    fn string_value(self) -> String {
        match self.attribute.zip(self.node().element_ref()) {
            Some((index, element)) => element.attrs[index].value.to_string(),
            None => self.node().text().to_string(),
        }
    }

    fn document_order(self, other: Self) -> Ordering {
        (self.at, self.attribute).cmp(&(other.at, other.attribute))
    }

    fn is_id_attribute(self) -> bool {
        self.expanded_name().is_some_and(|name| name.local_name == "id")
    }
}
