//! Training and predicting with a sentence model.

use std::collections::HashSet;
use std::fs;
use std::ops::Range;

use mansf::market::{Market, Rules};
use serde_json::{Value, json};

use crate::adapters::NATIVE;
use crate::fixtures::{assert_says, copy, edit, encode, fixture};
use crate::user::User;

fn distinct_texts(market: &Market, days: Range<usize>) -> usize {
    let cells = days.flat_map(|day| (0..market.tickers().len()).map(move |stock| (day, stock)));
    let rows = cells.flat_map(|(day, stock)| market.posts().rows(day, stock));
    rows.map(|row| market.posts().text(row).unwrap()).collect::<HashSet<_>>().len()
}

fn with_model() -> User {
    let user = User::new();
    copy(&fixture("tiny"), &user.path("model"));
    user
}

#[test]
fn only_the_posts_that_are_read_are_encoded_and_each_text_once() {
    let user = with_model();
    let market = Market::read(&user.path("market"), &Rules::default()).unwrap();
    let dates = market.dates();
    let options = format!("--encoder model --train-from {} --test-until {}", dates[15], dates[50]);
    let read = distinct_texts(&market, 10..49);
    assert!(0 < read && read < distinct_texts(&market, 0..dates.len()));
    assert_says(&user.train(&options).unwrap(), &[&format!("{read} distinct texts: 0 cached, {read} to encode")]);
    assert_says(&user.train(&options).unwrap(), &[&format!("{read} cached, 0 to encode")]);

    let [warm, _] = user.run("predict run").unwrap();
    fs::remove_dir_all(user.path("cache")).unwrap();
    let [cold, notes] = user.run("predict run").unwrap();
    let in_window = distinct_texts(&market, dates.len() - 5..dates.len());
    assert_says(&notes, &[&format!("0 cached, {in_window} to encode")]);
    assert_eq!((cold.lines().count(), &cold), (5, &warm));
}

#[test]
fn a_run_learns_the_same_from_the_encoder_as_from_its_vectors() {
    let user = with_model();
    user.train("--encoder model").unwrap();
    let encoded = fs::read(user.path("run/predictions.csv")).unwrap();

    let file = user.path("market/posts.jsonl");
    let posts: Vec<Value> = fs::read_to_string(&file).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    let texts: Vec<_> = posts.iter().map(|post| post["text"].as_str().unwrap().to_owned()).collect();
    let mut lines = String::new();
    for (mut post, vector) in posts.into_iter().zip(encode(&NATIVE, fixture("tiny"), &texts).unwrap()) {
        post["embedding"] = json!(vector);
        lines += &format!("{post}\n");
    }
    fs::remove_file(&file).unwrap();
    assert_says(&user.train("--encoder model").unwrap_err(), &["no posts to encode"]);
    fs::write(file, lines).unwrap();
    assert_says(&user.train("--encoder model").unwrap_err(), &["their own embedding", "leave out --encoder"]);
    assert_says(&user.run("predict run").unwrap_err(), &["sentence vectors", "embeddings 24 wide"]);
    user.train("--encoder hashed").unwrap();
    assert_eq!(fs::read(user.path("run/predictions.csv")).unwrap(), encoded);
}

#[test]
fn a_run_refuses_an_encoder_that_has_changed_and_follows_one_that_has_moved() {
    let user = with_model();
    user.train("--encoder model").unwrap();
    let [before, _] = user.run("predict run").unwrap();

    fs::rename(user.path("model"), user.path("run/moved")).unwrap();
    assert_says(&user.run("predict run").unwrap_err(), &["no such folder", "config.toml"]);
    let mut config: toml::Table = fs::read_to_string(user.path("run/config.toml")).unwrap().parse().unwrap();
    config["training"]["encoder"] = "moved".into();
    fs::write(user.path("run/config.toml"), config.to_string()).unwrap();
    assert_eq!(user.run("predict run").unwrap()[0], before);

    edit(&user.path("run/moved/sentence_bert_config.json"), "max_seq_length", json!(8));
    assert_says(&user.run("predict run").unwrap_err(), &["not the encoder that the run was trained with"]);
    assert_says(&user.train("--encoder run/moved").unwrap(), &[": 0 cached"]);
}
