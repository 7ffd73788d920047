//! What clusters have in common: gene sets that are over-represented in them, and interactions
//! among their genes. Both are tested against the genes that were measured, never the genome.
//!
//! ```
//! use cotempo::enrichment::{self, Cluster, Collection, Resource, Study, Term};
//!
//! let mut clock = Resource::new("my sets");
//! let members = ["PER1", "PER2", "CRY1"].map(|name| clock.names.add(name)).into();
//! let term = Term { name: "clock".into(), description: String::new(), members };
//! clock.collections.push(Collection { name: "my sets".into(), terms: vec![term] });
//!
//! let ids = ["Per1|O35973", "Per2", "Cry1", "Alb", "Actb", "Gapdh"].map(String::from).into();
//! let clusters = vec![Cluster { clustering: "mine".into(), name: "1".into(), features: vec![0, 1, 2] }];
//! let found = enrichment::run(&Study { ids, symbols: Vec::new(), clusters }, &[clock], 0);
//! assert!((found.terms[0].p_value - 1.0 / 20.0).abs() < 1e-12);
//! ```

mod genes;
mod interactions;
mod terms;

use std::ops::Range;

use self::genes::Genes;
pub use self::genes::Names;
pub(crate) use self::genes::gives_symbols;
pub use self::interactions::{Interactions, Link, Links};
pub use self::terms::{Collection, Overlap, Term};
use crate::Result;
use crate::error::ensure;
use crate::memory::Need;
use crate::text::{count, some_of};

/// A result is significant below this q-value.
pub const MAX_Q: f64 = 0.05;
/// Clusters and terms with fewer measured genes are not tested.
pub const FEWEST_GENES: usize = 3;
/// Measured: a row of `terms.tsv`, as an `Overlap` and in the report.
const BYTES_PER_RESULT_ROW: usize = 1500;
const ADVICE: &str = "check the species and the kind of id (STRING needs --string-info for gene \
                      names, and --string-aliases for other ids)";

/// The features that were measured, and their clusters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Study {
    /// Each feature's id. Together they are the background.
    pub ids: Vec<String>,
    /// Each feature's gene symbol, if the input has a column of them; else empty.
    pub symbols: Vec<String>,
    /// The clusters, those of one clustering together.
    pub clusters: Vec<Cluster>,
}

impl Study {
    /// The indices of each clustering's clusters. Their tests are adjusted together.
    fn clusterings(&self) -> impl Iterator<Item = Range<usize>> {
        let clusterings = self.clusters.chunk_by(|a, b| a.clustering == b.clustering);
        clusterings.scan(0, |end, clusters| {
            *end += clusters.len();
            Some(*end - clusters.len()..*end)
        })
    }
}

/// Some of a study's features.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// The name of the clustering that it is part of.
    pub clustering: String,
    /// Its name there.
    pub name: String,
    /// Indices into the study's ids.
    pub features: Vec<usize>,
}

/// What one source knows about genes: a GMT file, or STRING.
#[derive(Clone, Debug, Default)]
pub struct Resource {
    /// What messages call it.
    pub name: String,
    /// Its genes.
    pub names: Names,
    /// Its gene sets.
    pub collections: Vec<Collection>,
    /// Its network.
    pub links: Option<Links>,
}

impl Resource {
    /// A resource that knows nothing yet.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

/// How much of a study a resource knows.
#[derive(Clone, Debug, PartialEq)]
pub struct Coverage {
    /// The resource's name.
    pub resource: String,
    /// The study's ids.
    pub ids: usize,
    /// Those that name one of the resource's genes.
    pub matched: usize,
    /// The different genes among all the ids: the size of the background.
    pub genes: usize,
}

impl std::fmt::Display for Coverage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { resource, ids, matched, genes } = self;
        let (percent, genes) = (100 * matched / ids.max(&1), count(*genes, "gene"));
        write!(f, "{resource} knows {matched} of {ids} ids ({percent}%); the background is {genes}")
    }
}

/// The outcome of all tests.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Enrichment {
    /// One for each resource.
    pub coverage: Vec<Coverage>,
    /// By cluster, then p-value: those below 0.05, and at least 20 of each collection.
    pub terms: Vec<Overlap>,
    /// One for each cluster that has enough genes in a network.
    pub interactions: Vec<Interactions>,
}

/// The memory that it takes to test a study and to report on it.
pub fn need(study: &Study, resources: &[Resource]) -> Need {
    let terms = resources.iter().flat_map(|known| &known.collections).flat_map(|all| &all.terms);
    // A term is tested in each cluster that has one of its members.
    let term =
        |term: &Term| 12 * term.members.len() + 70 * term.members.len().min(study.clusters.len());
    let collections = resources.iter().flat_map(|resource| &resource.collections);
    let row_count: usize = collections.map(|collection| collection.estimate_row_count(study)).sum();
    let bytes =
        250 * study.ids.len() + terms.map(term).sum::<usize>() + BYTES_PER_RESULT_ROW * row_count;
    Need::new("testing enrichment", bytes as f64).or("test fewer gene sets at a time")
}

/// Tests every cluster against every resource.
pub fn run(study: &Study, resources: &[Resource], seed: u64) -> Enrichment {
    let mut found = Enrichment::default();
    for resource in resources {
        let genes = Genes::of(study, &resource.names);
        found.coverage.push(announce(study, resource, &genes));
        for collection in &resource.collections {
            found.terms.extend(collection.test(study, &genes));
        }
        if let Some(links) = &resource.links {
            found.interactions.extend(links.test(study, &genes, seed));
        }
    }
    found.terms.sort_by(|a, b| a.cluster.cmp(&b.cluster).then(a.p_value.total_cmp(&b.p_value)));
    found
}

/// Checks that some resource knows some of a study's ids.
///
/// # Errors
/// If none does. The message shows names from both sides.
pub fn check_ids(study: &Study, resources: &[Resource]) -> Result<()> {
    let knows_some = |resource: &Resource| {
        Genes::of(study, &resource.names).of_known.iter().any(Option::is_some)
    };
    let examples =
        |resource: &Resource| format!("{} has {}", resource.name, resource.names.examples());
    ensure!(
        resources.iter().any(knows_some),
        "no id is known: the ids are {}, while {}; {ADVICE}",
        some_of(&study.ids),
        Vec::from_iter(resources.iter().map(examples)).join(", and ")
    );
    Ok(())
}

fn announce(study: &Study, resource: &Resource, genes: &Genes) -> Coverage {
    let unmatched =
        || study.ids.iter().zip(&genes.of_feature).filter(|(_, g)| !genes.is_known(**g));
    let coverage = Coverage {
        resource: resource.name.clone(),
        ids: study.ids.len(),
        matched: study.ids.len() - unmatched().count(),
        genes: genes.names.len(),
    };
    log::info!("{coverage}");
    // A small collection knows few of the ids, and a small study few of the collection's genes.
    let shared = genes.of_known.iter().flatten().count();
    if 4 * coverage.matched < coverage.ids && 4 * shared < genes.of_known.len() {
        log::warn!(
            "{coverage}. It has names like {}, and lacks {}; {ADVICE}",
            resource.names.examples(),
            some_of(unmatched().map(|(id, _)| id))
        );
    }
    if !genes.ambiguous.is_empty() {
        let ids = some_of(genes.ambiguous.iter().map(|&feature| &study.ids[feature]));
        log::warn!("ids that name several proteins in {} match none: {ids}", resource.name);
    }
    if genes.of_cluster.iter().all(|genes| genes.len() < FEWEST_GENES) {
        log::warn!("no cluster has the {FEWEST_GENES} genes that a test of enrichment needs");
    }
    coverage
}
