use plaitmq_java_object::{Error, Object, decode};
use serde_json::{Value, json};

const STREAMS: [&str; 8] =
    ["invocation", "invocations", "primitives", "values", "lists", "maps", "objects", "throwable"];
const HEADER: &[u8] = b"\xac\xed\0\x05";
/// The description of `Object[]`, which takes the first handle.
const ARRAY_CLASS: &[u8] = b"\x72\0\x13[Ljava.lang.Object;\0\0\0\0\0\0\0\0\x02\0\0\x78\x70";

fn stream(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/streams/{name}.ser", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn object(name: &str) -> Object {
    let object = decode(&stream(name)).unwrap();
    assert!(!object.is_truncated());
    object
}

fn reference(handle: u32) -> Vec<u8> {
    [&[0x71][..], &(0x7e_0000 + handle).to_be_bytes()].concat()
}

fn outer_array(length: u32) -> Vec<u8> {
    [HEADER, b"\x75", ARRAY_CLASS, &length.to_be_bytes()].concat()
}

fn inner_array(length: u32) -> Vec<u8> {
    [&[0x75][..], &reference(0), &length.to_be_bytes()].concat()
}

#[test]
fn invocations_read_as_calls() {
    assert_eq!(object("invocation").summary(), "updateStock(long 1200839005, int 75)");
    assert_eq!(object("invocation").to_json()["parameterTypes"], json!(["long", "int"]));
    assert_eq!(
        object("invocations").summary(),
        r#"[ping(), tag(String "a\"b", int[][] [[1, -2]], Order[] null)]"#
    );
}

#[test]
fn primitives_and_strings_keep_their_values() {
    let expected = json!([
        true, -1, "é", -2, 3, i64::MIN, 0.1, "NaN", "\0\n😀", "a\u{fffd}\u{fffd}\u{fffd}b", {"@bytes": "01ff"}, "java.lang.String[]"
    ]);
    assert_eq!(object("primitives").to_json(), expected);
}

#[test]
fn value_types_read_as_text() {
    let expected = json!([
        "1969-12-31T23:59:59.999Z",
        "2000-02-29T00:00:00.123Z",
        "-0.050",
        "1E+3",
        "1180591620717411303424",
        "0",
        "00000000-0000-0001-ffff-ffffffffffff",
        "2024-02-29T01:02:03.000004Z",
        "2024-12-31",
        "2024-01-02T03:00:00",
        "2024-01-02T03:04:05.006-03:30",
        "2024-01-02T03:04:00+01:00",
    ]);
    assert_eq!(object("values").to_json(), expected);
}

#[test]
fn collections_read_as_their_elements() {
    assert_eq!(object("lists").to_json(), json!(vec![[1, 2]; 8]));
    let mut maps = vec![json!({"k": 1}); 6];
    maps.push(json!([{"key": [1, 2], "value": 1}]));
    assert_eq!(object("maps").to_json(), json!(maps));
}

#[test]
fn objects_show_class_fields_and_own_data() {
    let expected = json!([
        {"@class": "Streams$Order", "id": 2, "id#0": 1, "day": "MONDAY", "self": {"@reference": "Streams$Order"}},
        {"@class": "Streams$Custom", "@data": [{"@bytes": "00000007"}, "n"]},
        {"@class": "Streams$External", "@data": [{"@bytes": "0102"}, "e"]},
        {"@class": "java.lang.Runnable", "h": {"@class": "Streams$Handler", "port": 80}},
    ]);
    assert_eq!(object("objects").to_json(), expected);
    assert!(
        object("objects")
            .summary()
            .starts_with("[Order{id=1, id=2, day=MONDAY, self=<reference to Order>}, ")
    );
}

#[test]
fn throwables_show_message_cause_and_frames() {
    assert_eq!(object("throwable").summary(), "IllegalStateException: no stock, caused by IOException");
    assert_eq!(object("throwable").to_json()["stackTrace"], json!(["Shop.sell(Shop.java:9)"]));
}

#[test]
fn a_reset_restarts_the_handles_and_may_end_the_stream() {
    let bytes = [HEADER, b"\x74\0\x01a\x79\x74\0\x01b", &reference(0), b"\x79"].concat();
    assert_eq!(decode(&bytes).unwrap().to_json(), json!(["a", "b", "b"]));
}

#[test]
fn declared_lengths_are_checked() {
    assert_eq!(decode(b"plain text").unwrap_err(), Error::NotAStream);
    assert_eq!(decode(&outer_array(u32::MAX)).unwrap_err(), Error::EndsEarly);
    assert_eq!(decode(&[HEADER, b"\x7c", &[0xff; 8]].concat()).unwrap_err(), Error::EndsEarly);
}

#[test]
fn what_passes_a_budget_is_truncated() {
    let deep = [outer_array(1), inner_array(1).repeat(100_000), vec![0x70]].concat();
    let wide = [outer_array(1_000_000), vec![0x70; 1_000_000]].concat();
    let text = [b"\x7c", &100_000_u64.to_be_bytes()[..], &[b'a'; 100_000]].concat();
    let shared_text = [outer_array(1001), text, reference(2).repeat(1000)].concat();
    let mut doubling = [outer_array(2), inner_array(2).repeat(35), vec![0x70; 2]].concat();
    doubling.extend((2..=36).rev().flat_map(reference));
    for bytes in [deep, wide, shared_text, doubling] {
        let object = decode(&bytes).unwrap();
        let text = object.to_json().to_string();
        assert!(object.is_truncated() && text.contains("@truncated") && text.len() < 2 << 20);
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), object.to_json());
        assert!(object.summary().contains('…') && object.summary().chars().count() <= 500);
    }
}

#[test]
fn every_shortened_stream_is_an_error() {
    for name in STREAMS {
        let bytes = stream(name);
        for length in 0..bytes.len() {
            assert!(decode(&bytes[..length]).is_err(), "{name} cut to {length}");
        }
    }
}

#[test]
fn mutated_streams_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut decoded = 0;
    for original in STREAMS.map(stream) {
        for _ in 0..4000 {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..4) {
                let position = random.usize(4..bytes.len());
                match random.u8(..4) {
                    0 => bytes[position] = random.u8(..),
                    1 => bytes[position] = random.u8(0x70..=0x7e),
                    2 => bytes[position] ^= 1 << random.u8(..8),
                    _ => drop(bytes.remove(position)),
                }
            }
            if let Ok(object) = decode(&bytes) {
                decoded += 1;
                assert!(!object.summary().contains('\n') && object.summary().chars().count() <= 500);
                assert!(serde_json::from_str::<Value>(&object.to_json().to_string()).is_ok());
            }
        }
    }
    assert!(decoded > 1000, "only {decoded} streams decoded");
}

#[test]
fn malformed_text_is_shown_lossily() {
    let alphabet = [0, b'a', 0x80, 0xa0, 0xb0, 0xbf, 0xc0, 0xc2, 0xe0, 0xed, 0xed, 0xf0, 0xff];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100_000 {
        let length = random.u8(..10);
        let text: Vec<u8> = (0..length).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
        let shown = decode(&[HEADER, &[0x74, 0, length], &text].concat()).unwrap().to_json();
        assert!(str::from_utf8(shown.as_str().unwrap().as_bytes()).is_ok(), "{text:x?}");
    }
}
