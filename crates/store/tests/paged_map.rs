use std::collections::BTreeMap;
use std::sync::Arc;

use plaitmq_store::{AnyMap, Disk, Limits, OsDisk, PagedMap, Recovery, Store, Tier, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Due(u64);

impl Value for Due {
    fn due_ms(&self) -> u64 {
        self.0
    }
}

#[derive(Clone, Debug)]
enum Step {
    Insert(u8, u64),
    Remove(u8),
    PopFirst,
    TakeDue(u64),
    Shed,
    Reload,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => (any::<u8>(), 0..50u64).prop_map(|(key, due)| Step::Insert(key, due)),
        3 => any::<u8>().prop_map(Step::Remove),
        1 => Just(Step::PopFirst),
        2 => (0..50u64).prop_map(Step::TakeDue),
        2 => Just(Step::Shed),
        1 => Just(Step::Reload),
    ]
}

fn store(directory: &tempfile::TempDir, page_entries: usize) -> Store {
    let disk: Arc<dyn Disk> = Arc::new(OsDisk::own(directory.path()).unwrap());
    Recovery::create_if_new(&disk, 1).unwrap();
    Recovery::begin(disk.clone(), Limits { page_entries, ..Limits::for_disk(&*disk) }).unwrap().0
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 256, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn behaves_as_a_map_in_memory_and_leaks_no_page(page_entries in 2..8usize, steps in prop::collection::vec(step(), 0..600)) {
        let directory = tempfile::tempdir().unwrap();
        let store = &mut store(&directory, page_entries);
        let (mut map, mut expected) = (PagedMap::new(Tier::Durable), BTreeMap::new());
        for step in steps {
            match step {
                Step::Insert(key, due) => prop_assert_eq!(map.insert(store, key, Due(due)), expected.insert(key, Due(due))),
                Step::Remove(key) => prop_assert_eq!(map.remove(store, key), expected.remove(&key)),
                Step::PopFirst => prop_assert_eq!(map.pop_first(store), expected.pop_first()),
                Step::TakeDue(now) => {
                    let first = expected.iter().map(|(key, due)| (*key, *due)).filter(|(_, due)| due.0 <= now).min_by_key(|(_, due)| due.0);
                    prop_assert_eq!(map.first_due(store, now), first);
                    if let Some((key, _)) = first {
                        prop_assert_eq!(map.remove(store, key), expected.remove(&key));
                    }
                }
                Step::Shed => map.shed(store),
                Step::Reload => {
                    let saved = map.take_all().save(store);
                    map.restore(saved);
                }
            }
            prop_assert_eq!(map.len(), expected.len() as u64);
        }
        prop_assert_eq!(map.last(store), expected.last_key_value().map(|(key, due)| (*key, *due)));
        prop_assert_eq!(map.list(store, Some(100), usize::MAX), expected.split_off(&100).into_iter().collect::<Vec<_>>());
        while map.pop_first(store).is_some() {}
        prop_assert_eq!(store.usage().live_bytes, 0);
    }
}
