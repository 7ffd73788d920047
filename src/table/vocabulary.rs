//! The words that headers and cells use, in any case and with any punctuation.

use std::collections::HashMap;

use super::TimeUnit;

/// A name in small letters and digits only, so that `Gene.Name` and `gene_name` are equal.
pub(crate) fn key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether `word` is in a list that spaces separate.
pub(crate) fn among(word: &str, list: &str) -> bool {
    // The search alone rules out most words, and is many times faster than splitting.
    list.contains(word) && list.split(' ').any(|known| known == word)
}

/// What programs write for a missing value, whatever the column holds.
const BLANKS: [&str; 9] = ["", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>", "NULL"];

/// Whether a label is missing. Fewer words say so than among values: `none` can be a treatment.
pub(crate) fn is_blank(cell: &str) -> bool {
    BLANKS.contains(&cell)
}

/// Whether a value cell says that there is no value.
pub(crate) fn is_missing(cell: &str) -> bool {
    const OTHERS: [&str; 18] = [
        "None", "nil", "missing", "n.a.", "\\N", ".", "-", "--", "\u{2013}", "\u{2014}", "?",
        "Filtered", "#NA", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#NV",
    ];
    BLANKS.iter().chain(&OTHERS).any(|spelling| spelling.eq_ignore_ascii_case(cell))
}

/// Gives each label the case that it was first seen in.
#[derive(Default)]
pub(crate) struct Spellings<'a>(HashMap<String, &'a str>);

impl<'a> Spellings<'a> {
    pub fn of(&mut self, label: &'a str) -> &'a str {
        self.0.entry(label.to_lowercase()).or_insert(label)
    }
}

/// Whether a header is a usual one for the column of ids.
pub(crate) fn names_features(header: &str) -> bool {
    let key = key(header);
    let rest = |list: &str| list.split(' ').filter_map(|word| key.strip_prefix(word)).collect();
    let rests: Vec<&str> = rest(
        " gene protein probe probeset feature transcript peptide metabolite compound row \
         ensembl ensemblgene entrez entrezgene uniprot locus",
    );
    let names = "id ids idref identifier name names symbol accession";
    !key.is_empty() && rests.iter().any(|rest| rest.is_empty() || among(rest, names))
}

/// Whether a header is a usual one for a column about features, even if it holds numbers.
pub(crate) fn describes_features(header: &str) -> bool {
    let known = "description chr chrom chromosome start end stop strand length genelength \
                 effectivelength position gc mean average median sd total sum basemean aveexpr \
                 logfc log2fc log2foldchange p pval pvalue padj adjpval q qval qvalue fdr \
                 cluster module notes comment comments";
    names_features(header) || among(&key(header), known)
}

/// Whether a header is a usual one for either end of an edge.
pub(crate) fn names_nodes(header: &str) -> bool {
    let key = key(header);
    let mut rest = key.trim_end_matches(|c: char| c.is_ascii_digit());
    let words = "source target from to src dst destination node vertex gene protein regulator tf \
                 interactor symbol name id parent child head tail bait prey var item row col";
    let start = rest.len();
    while let Some(shorter) = words.split(' ').find_map(|word| rest.strip_prefix(word)) {
        rest = shorter;
    }
    rest.len() < start && among(rest, " a b x y")
}

/// What a column about samples says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Name,
    Time(Option<TimeUnit>),
    Pseudotime,
    Unit,
    Replicate,
    Subject,
    Batch,
    Pool,
    Condition,
    /// A remark, or how the sample was measured, which does not set it apart as a specimen.
    Technical,
    Other,
}

impl Role {
    pub fn is_time(self) -> bool {
        matches!(self, Self::Time(_) | Self::Pseudotime)
    }

    /// The unit that a column of times has in its name.
    pub fn unit(self) -> Option<TimeUnit> {
        if let Self::Time(unit) = self { unit } else { None }
    }

    pub fn of(header: &str) -> Self {
        const ROLES: [(Role, &str); 7] = [
            (Role::Name, "sample samples sampleid samplename samplelibrary library column"),
            (Role::Unit, "unit units timeunit timeunits"),
            (Role::Subject, "series pid caseid"),
            (Role::Batch, "block plex"),
            (Role::Pool, "pool ispool poolnumber"),
            (
                Role::Condition,
                "condition genotype treatment group class diet tissue strain dose celltype \
                 cellline disease",
            ),
            (
                Role::Technical,
                "lane run flowcell plate well channel date operator platform file notes note \
                 remarks comment comments techrep technicalrep technicalreplicate injection",
            ),
        ];
        // These may be followed by a word for their label, as in `Patient No`.
        #[rustfmt::skip]
        const NUMBERED: [(Role, &[&str]); 3] = [
            (Role::Replicate, &["replicate", "replicates", "rep", "biologicalreplicate", "biorep"]),
            (Role::Batch, &["batch"]),
            (Role::Subject, &[
                "subject", "subj", "usubj", "patient", "donor", "individual", "participant",
                "volunteer", "person", "animal", "mouse", "rat",
            ]),
        ];
        let key = key(header);
        if let Some((role, _)) = ROLES.iter().find(|(_, names)| among(&key, names)) {
            return *role;
        }
        let is_numbered = |words: &[&str]| {
            let mut rests = words.iter().filter_map(|word| key.strip_prefix(word));
            rests.any(|rest| among(rest, " id no nr num number code name"))
        };
        if let Some((role, _)) = NUMBERED.iter().find(|(_, words)| is_numbered(words)) {
            return *role;
        }
        if key.contains("pseudotime") {
            return Self::Pseudotime;
        }
        let times = "zeitgebertime zeitgeber circadiantime zt ct samplecollectiontime \
                     collectiontimepoint collectiontime timeofharvest timepoints timepoint times \
                     time ";
        let time = |name: &str| {
            let rest = key.strip_prefix(name)?;
            let rest = rest.strip_prefix("in").unwrap_or(rest);
            let unit = TimeUnit::from_word(if rest.starts_with("hours") { "h" } else { rest });
            let circadian = name.starts_with(['z', 'c']) && !name.starts_with("coll");
            // On their own, short forms of units are too often something else.
            let known = if name.is_empty() { rest.len() > 2 && rest != "min" } else { true };
            (known && (unit.is_some() || rest.is_empty()))
                .then_some(Self::Time(unit.or(circadian.then_some(TimeUnit::Hour))))
        };
        times.split(' ').find_map(time).unwrap_or(Self::Other)
    }
}

/// Whether a header is a usual one for a number that describes a sample, with or without its unit.
pub(crate) fn names_covariate(header: &str) -> bool {
    let known = "age sex gender bmi weight bodyweight height temperature temp tempc temperaturec \
                 concentration conc dose dosage passage photoperiod humidity salinity od600";
    let (word, rest) = header.split_at(header.find([' ', '(', '[', '_', '.']).unwrap_or(0));
    // Not just any word: `conc_lactate` is a feature, and R writes the gene `age-1` as `age.1`.
    let units = " c f k degc celsius kg g mg ug ng pg m cm mm um nm pm mgkg mgl mgml ugml ngml kgm2 \
                 h hours d days wk weeks mo months y yr yrs years pct percent ppt psu";
    let unit = key(rest).replace(['\u{b5}', '\u{3bc}'], "u");
    among(&key(header), known) || (among(&key(word), known) && among(&unit, units))
}

/// Whether a header is a usual one for a column about samples.
pub(crate) fn describes_samples(header: &str) -> bool {
    Role::of(header) != Role::Other
}
