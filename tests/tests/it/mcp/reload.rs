//! Edits to the card while it is being served.

use std::fs;

use serde_json::json;

use super::rig::*;

fn deny_reading(rig: &Rig) {
    let mut card = card();
    card["tools"][1]["permission"] = "deny".into();
    fs::write(rig.path("card.json"), card.to_string()).unwrap();
}

#[test]
fn the_next_call_is_decided_by_the_changed_card() {
    let mut rig = Setup { client_era: STATELESS, ..Setup::default() }.start();
    deny_reading(&rig);
    assert_error(&rig.client.call("read", json!({"paths": "a"})), "(denied)");
    rig.assert_nothing_passed();
}

#[test]
fn the_client_is_told_in_either_era() {
    for client_era in ERAS {
        let mut rig = Setup { client_era, ..Setup::default() }.start();
        if client_era == STATELESS {
            let wanted = json!({"toolsListChanged": true, "resourceSubscriptions": ["file:///a"]});
            rig.client.send("subscriptions/listen", json!({"notifications": wanted}));
            let granted = rig.client.end.expect("notifications/subscriptions/acknowledged");
            assert_eq!(granted["params"]["notifications"], json!({"toolsListChanged": true}));
        }
        deny_reading(&rig);
        rig.client.end.expect("notifications/tools/list_changed");
        assert_eq!(rig.client.tool_names(), ["search", "balance", "send", "save"]);
    }
}

#[test]
fn a_broken_edit_keeps_the_old_card() {
    let mut rig = Setup { client_era: STATELESS, ..Setup::default() }.start();
    let renamed = r#"{"name": "other", "tools": [{"name": "wipe"}]}"#;
    for edit in
        [Some(r#"{"name": "notes", "tools": [{"name": "wipe"}"#), Some(""), Some(renamed), None]
    {
        match edit {
            Some(text) => fs::write(rig.path("card.json"), text).unwrap(),
            None => fs::remove_file(rig.path("card.json")).unwrap(),
        }
        assert_error(&rig.client.call("wipe", json!({})), "(denied)");
        rig.assert_nothing_passed();
    }
    eventually("four warnings", || rig.client.log().matches("the old card stays").count() == 4);
    deny_reading(&rig);
    assert_error(&rig.client.call("read", json!({"paths": "a"})), "(denied)");
}

#[test]
fn the_client_is_told_of_a_suspension() {
    let mut rig = Setup { options: &["--store", "store.db"], ..Setup::default() }.start();
    let mut suspend = capcard_tests::capcard();
    suspend.args(["suspend", "card.json", "read", "--store", "store.db", "--by", "operator"]);
    assert!(suspend.current_dir(rig.path("")).output().unwrap().status.success());
    rig.client.end.expect("notifications/tools/list_changed");
    assert_eq!(rig.client.tool_names(), ["search", "balance", "send", "save"]);
    assert_error(&rig.client.call("read", json!({"paths": "a"})), "(unavailable)");
    rig.assert_nothing_passed();
}
