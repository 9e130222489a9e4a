//! Who may do what: roles, pairing, and what a role lets someone's work reach.

mod approval;
mod chats;
mod owners;
mod pairing;
mod roles;
mod shell;

pub use approval::{Consent, Permission, Question, Requester};
pub use chats::{chat_called, destination, find_chat};
pub use owners::{has_owner, notify_owner, owners_chat, owners_chats};
pub use pairing::{accept_invitation, ban, invite_an_owner, offer_pairing, pair, roster, unpair};
pub use roles::{origin, origin_of_job, reach, role};
pub use shell::{needs_approval, secrets, shell, workspace};
