//! What the query service is asked. Only standard SPARQL is used, so any engine that holds the data will do.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;

use super::EXCHANGES;
use super::claims::{Claim, Id, Span, tidy};
use super::service::Service;
use crate::Result;
use crate::market::tickers::{self, Tickers};

const PREFIXES: &str = "PREFIX wd: <http://www.wikidata.org/entity/>
PREFIX p: <http://www.wikidata.org/prop/>
PREFIX ps: <http://www.wikidata.org/prop/statement/>
PREFIX pq: <http://www.wikidata.org/prop/qualifier/>
PREFIX pqv: <http://www.wikidata.org/prop/qualifier/value/>
PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
PREFIX wikibase: <http://wikiba.se/ontology#>";

/// Adds the item of each stock that has none yet: the one company that is listed (P414) under its ticker (P249).
pub fn find_items(
    service: &mut Service,
    tickers: &Tickers,
    exchanges: &[Id],
    items: &mut BTreeMap<usize, Id>,
) -> Result<()> {
    // Yahoo's `SAP.DE` is `SAP` on its exchange, but in New York `BRK.B` is not `BRK`.
    let abroad = exchanges.iter().any(|exchange| !EXCHANGES.contains(&exchange.to_string().as_str()));
    let unknown = tickers.names().iter().enumerate().filter(|(stock, _)| !items.contains_key(stock));
    let mut unknown = Vec::from_iter(unknown.map(|(stock, ticker)| (stock, ticker, spellings(ticker, abroad))));
    unknown.retain(|(.., spellings)| !spellings.is_empty());
    let query = |batch: &[(_, _, Spellings)]| {
        let symbols: BTreeSet<_> =
            batch.iter().flat_map(|stock| &stock.2).map(|(_, symbol)| format!("\"{symbol}\"")).collect();
        format!(
            "{PREFIXES}
SELECT ?symbol ?item ?end WHERE {{
  VALUES ?symbol {{ {} }}
  ?listing pq:P249 ?symbol ; ps:P414 ?exchange .
  ?item p:P414 ?listing .
  VALUES ?exchange {{ {} }}
  OPTIONAL {{ ?listing pq:P582 ?end }}
  FILTER NOT EXISTS {{ ?listing wikibase:rank wikibase:DeprecatedRank }}
}}",
            Vec::from_iter(symbols).join(" "),
            entities(exchanges.iter())
        )
    };
    service.select(&unknown, query, |service, batch, listings| {
        for &(stock, ticker, ref spellings) in batch {
            // The whole ticker comes before a shortened one, and a current listing before one that has ended.
            let mut ranked = BTreeMap::<_, BTreeSet<Id>>::new();
            for listing in &listings {
                let spelling = spellings.iter().find(|(_, symbol)| symbol == listing.get("symbol"));
                if let (Some((shortened, _)), Ok(item)) = (spelling, Id::parse('Q', listing.get("item"))) {
                    ranked.entry((shortened, !listing.get("end").is_empty())).or_default().insert(item);
                }
            }
            match &Vec::from_iter(ranked.into_values().next().unwrap_or_default())[..] {
                [] => {}
                &[item] => _ = items.insert(stock, item),
                several => service.note(format!(
                    "warning: {ticker} is left out, as it may be any of {}; name one in the wikidata column of companies.csv",
                    several.iter().map(Id::to_string).collect::<Vec<_>>().join(", ")
                )),
            }
        }
        Ok(())
    })
}

/// Adds, for the stocks that `claims` has nothing of, every best-ranked claim whose value is an item, and every other that has a start (P580) or an end (P582), so
/// that the saved table serves any list of paths.
pub fn fetch_claims(service: &mut Service, items: &BTreeMap<usize, Id>, claims: &mut Vec<Claim>) -> Result<()> {
    let fetched = BTreeSet::from_iter(claims.iter().map(|claim| claim.stock));
    let wanted = Vec::from_iter(items.iter().filter(|(stock, _)| !fetched.contains(stock)));
    let query = |batch: &[(&usize, &Id)]| {
        format!(
            r#"{PREFIXES}
SELECT ?item ?property ?value ?label ?start ?start_precision ?end ?end_precision WHERE {{
  {{
    VALUES ?item {{ {items} }}
    ?item ?property ?value .
    FILTER (STRSTARTS(STR(?property), "http://www.wikidata.org/prop/direct/P"))
  }} UNION {{
    VALUES ?item {{ {items} }}
    ?item ?property ?claim .
    FILTER (STRSTARTS(STR(?property), "http://www.wikidata.org/prop/P"))
    ?claim ?stated ?value .
    FILTER (STRSTARTS(STR(?stated), "http://www.wikidata.org/prop/statement/P"))
    FILTER NOT EXISTS {{ ?claim wikibase:rank wikibase:DeprecatedRank }}
    OPTIONAL {{ ?claim pq:P580 ?start OPTIONAL {{ ?claim pqv:P580/wikibase:timePrecision ?start_precision }} }}
    OPTIONAL {{ ?claim pq:P582 ?end OPTIONAL {{ ?claim pqv:P582/wikibase:timePrecision ?end_precision }} }}
    FILTER (BOUND(?start) || BOUND(?end))
  }}
  FILTER (isIRI(?value) && STRSTARTS(STR(?value), "http://www.wikidata.org/entity/Q"))
  OPTIONAL {{ ?value rdfs:label ?label FILTER (LANG(?label) IN ("en", "mul")) }}
}}"#,
            items = entities(batch.iter().map(|&(_, item)| item))
        )
    };
    let mut done = items.len() - wanted.len();
    let outcome = service.select(&wanted, query, |service, batch, rows| {
        let mut found = Vec::new();
        for row in rows {
            let id = |letter, name| Id::parse(letter, row.get(name)).map_err(|cause| service.error(cause));
            let (item, property, value) = (id('Q', "item")?, id('P', "property")?, id('Q', "value")?);
            let [start, end] =
                ["start", "end"].map(|name| last_day(row.get(name), row.get(&format!("{name}_precision"))));
            let stocks = batch.iter().filter(|&&(_, &own)| own == item);
            found.extend(stocks.map(|&(&stock, _)| Claim {
                stock,
                item,
                property,
                value,
                span: Span { start, end },
                label: row.get("label").into(),
            }));
        }
        claims.append(&mut found);
        done += batch.len();
        service.note(format!("fetched the claims of {done} of {} stocks", items.len()));
        Ok(())
    });
    tidy(claims);
    outcome
}

/// Wikidata writes a month (precision 10) or a year (9) as its first day. The last is taken, since a start must not
/// come early. Tables hold no date before 1800.
fn last_day(time: &str, precision: &str) -> Option<Date> {
    let date: Date = time.split('T').next()?.parse().ok()?;
    let date = match precision.parse().unwrap_or(11) {
        11.. => date,
        10 => date.last_of_month(),
        _ => date.last_of_year(),
    };
    Some(date.clamp(Date::constant(1800, 1, 1), Date::constant(2999, 12, 31)))
}

fn entities<'a>(items: impl Iterator<Item = &'a Id>) -> String {
    items.map(|item| format!("wd:{item}")).collect::<Vec<_>>().join(" ")
}

/// The ways that Wikidata may spell a ticker, each with whether it is shortened.
type Spellings = Vec<(bool, String)>;

fn spellings(ticker: &str, abroad: bool) -> Spellings {
    // No exchange uses these, and without them nothing can end a string in a query, however an engine unescapes.
    if ticker.contains(|c: char| c == '"' || c == '\\' || c.is_control()) {
        return Vec::new();
    }
    let mut forms = vec![(false, ticker)];
    if let Some((local, _)) = ticker.rsplit_once('.').filter(|_| abroad) {
        forms.extend([(true, local), (true, local.trim_start_matches('0'))]);
    }
    let spell = |(shortened, form)| [".", "-", " ", "/"].map(|mark| (shortened, tickers::key(form).replace('-', mark)));
    [(false, ticker.to_owned())].into_iter().chain(forms.into_iter().flat_map(spell)).collect()
}
