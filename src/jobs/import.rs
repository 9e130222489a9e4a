//! Adding the jobs that were read from another program's files, each of them only once.

use anyhow::Result;

use super::{
    Definition, JobError, JobView,
    define::{Defined, define, parents_first},
    error::JobResult,
};
use crate::{
    config::Config,
    domain::JobId,
    errors::bail,
    store::{Link, Tx},
};

pub enum Imported {
    Added(Box<JobView>),
    /// An earlier import made this job, which is left as it now is.
    Known(JobId),
    Refused(JobError),
}

/// Each definition comes with a key that names it in `source` from one import to the next. One that
/// is refused stops no other. The results are in the order of `all`.
pub async fn import(
    config: &Config,
    tx: &mut Tx,
    source: &str,
    all: &[(String, Definition)],
) -> Result<Vec<Imported>> {
    let links = tx.links(Some(source)).await?;
    let mut results: Vec<Option<Imported>> = all.iter().map(|_| None).collect();
    for (at, parent) in parents_first(&all.iter().map(|it| &it.1).collect::<Vec<_>>()) {
        let (key, definition) = &all[at];
        if let Some(job) = links.iter().find(|link| link.key == *key).and_then(|link| link.job) {
            results[at] = Some(Imported::Known(job));
            continue;
        }
        let parent = parent.map(|parent| match results[parent?].as_ref()? {
            Imported::Added(view) => Some(view.job.id),
            Imported::Known(id) => Some(*id),
            Imported::Refused(_) => None,
        });
        results[at] = Some(match add(config, tx, definition, parent).await {
            Ok(view) => {
                tx.set_link(&Link::new(source, key, Some(view.job.id))).await?;
                Imported::Added(Box::new(view))
            }
            Err(JobError::Store(error)) => return Err(error),
            Err(refusal) => Imported::Refused(refusal),
        });
    }
    Ok(results.into_iter().flatten().collect())
}

async fn add(
    config: &Config,
    tx: &mut Tx,
    definition: &Definition,
    parent: JobResult<Option<JobId>>,
) -> JobResult<JobView> {
    let mut definition = definition.clone();
    definition.keys.extend(parent?.map(|id| ("depends_on".to_owned(), id.to_string().into())));
    let Defined { view: Some(view), .. } = define(config, tx, &definition, None, None).await?
    else {
        bail!("its time has passed");
    };
    Ok(view)
}
