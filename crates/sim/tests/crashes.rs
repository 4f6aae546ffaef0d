use plaitmq_sim::{CRASHES_PER_SEED, simulate, simulate_everything};

/// `SEEDS=17..18` repeats a failure, and `SEEDS=0..10000` makes a long run.
fn for_each_seed(usual: &str, run: fn(u64) -> Result<(), String>) {
    let seeds = std::env::var("SEEDS").unwrap_or(usual.into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let failures: Vec<_> = seeds.clone().filter_map(|seed| run(seed).err()).take(5).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    println!("survived {} crashes", seeds.count() as u64 * CRASHES_PER_SEED);
}

#[test]
fn engine_and_store_agree_with_the_model_through_any_crash() {
    for_each_seed("0..300", |seed| simulate(seed, |_| false));
}

#[test]
fn engine_and_store_account_for_every_message_through_any_crash() {
    for_each_seed("0..30", simulate_everything);
}

fn is_caught(skips_sync: fn(&str) -> bool) -> bool {
    (0..50).any(|seed| simulate(seed, skips_sync).is_err())
}

#[test]
fn a_missing_sync_of_the_journal_is_caught() {
    assert!(is_caught(|name| name.ends_with(".log")));
}

#[test]
fn a_missing_sync_of_compacted_messages_is_caught() {
    assert!(is_caught(|name| name.starts_with("journal") && name.ends_with(".pack")));
}

#[test]
fn a_missing_sync_of_pages_is_caught() {
    assert!(is_caught(|name| name.starts_with("pages")));
}

#[test]
fn a_missing_sync_of_the_checkpoint_is_caught() {
    assert!(is_caught(|name| name == "checkpoint.next"));
}

#[test]
fn a_missing_sync_of_the_directory_is_caught() {
    assert!(is_caught(str::is_empty));
}

#[test]
fn skipping_a_sync_that_nothing_needs_is_not() {
    assert!(!is_caught(|name| name == "spare"));
}
