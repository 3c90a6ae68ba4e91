//! Each sample marks its secrets as «secret». Exactly those must be masked, and nothing else.

use base64::{Engine, engine::general_purpose::STANDARD};
use capi_fleet::{Mask, Secrets, TextKind};
use capi_hooks::VariableDefinition;
use serde_json::{Value, json};

/// The sample as it is written, and as it must look with `#` for each mask.
fn written_and_masked(sample: &str) -> (String, String) {
    let parts: Vec<&str> = sample.split(['«', '»']).collect();
    let public: Vec<&str> = parts.iter().copied().step_by(2).collect();
    (parts.concat(), public.join("#"))
}

fn without_numbers(masked: &str) -> String {
    let mask = regex::Regex::new(r"\(sensitive \d+\)").unwrap();
    mask.replace_all(masked, "#").into_owned()
}

#[track_caller]
fn assert_masks(known: &Secrets, kind: TextKind, samples: &[&str]) {
    let mut wrong = Vec::new();
    for sample in samples {
        let (written, wanted) = written_and_masked(sample);
        let masked = without_numbers(&Mask::new(known).text(&written, kind));
        if masked != wanted {
            wrong.push(format!("wanted {wanted:?}\n   got {masked:?}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[track_caller]
fn assert_masks_data(samples: &[&str]) {
    assert_masks(&Secrets::default(), TextKind::Data, samples);
}

#[track_caller]
fn assert_masks_value(known: &Secrets, sample: &str) {
    let (written, wanted) = written_and_masked(sample);
    let masked = Mask::new(known).value(&capi_yaml::value(&written).unwrap());
    let masked: Value = serde_json::from_str(&without_numbers(&masked.to_string())).unwrap();
    assert_eq!(masked, capi_yaml::value(&wanted).unwrap());
}

/// A variable `pin` with `format: password`, and a Cluster for each value.
fn pins(values: &[&str]) -> Secrets {
    let definition = json!({"name": "pin", "schema": {"openAPIV3Schema": {"type": "string", "format": "password"}}});
    let definition: VariableDefinition = serde_json::from_value(definition).unwrap();
    let cluster =
        |value| json!({"spec": {"topology": {"variables": [{"name": "pin", "value": value}]}}});
    let clusters: Vec<Value> = values.iter().map(cluster).collect();
    Secrets::of_variables([&definition], &clusters)
}

#[test]
fn named_values_in_each_file_format() {
    assert_masks_data(&[
        "password: «correct horse battery» # rotate it\nuser: ops",
        "password: «folded over\n  two lines»\nuser: ops",
        "password:\n  «on-its-own-line»\nuser: ops",
        "password: &anchor «abc»",
        "password: '«it''s»'",
        r#"{"aadClientSecret": "«a\"b\\c»", "tenantId": "t"}"#,
        r#"content: "{\"token\": \"«abc»\", \"url\": \"u\"}""#,
        r#"content: "user: ops\npassword: «abc» \nport: 1""#,
        "{user: ops, password: «abc», port: 1}",
        "[Global]\npassword = «a b,c&d»\nuser = ops",
        "[Global]\r\napplication-credential-secret=«abc»\r\nregion=north\r\n",
        "export DB_PASS=«a,b&c» && run",
        "API_TOKEN=«abc» run --fast",
        "Environment=\"AWS_SECRET_ACCESS_KEY=«a/b+c»\" \"REGION=north\"",
        "https://example.com/get?user=ops&access_token=«abc»&page=2",
        "Endpoint=north;AccountKey=«abc==»;Suffix=net",
        "DD_APP_KEY=«0123456789abcdef0123456789abcdef»",
        "client-key-data: «QUJD»",
        "PASSWORD='«$ecret1»'",
        "password = \"\"\"«abc\ndef»\"\"\"\nuser = 'ops'",
        "password=«[abc]»",
        r#"echo "password: «a b»" >> /etc/tool.conf"#,
        r#"{"token":{"name":"a"},"tokens":["«abc", "def»"]}"#,
        "passwords:\n- «abc\n- def»\nusers:\n- ops",
        r#"content: "password: |\n  «abc» \nport: 1""#,
        "password: '«''abc»'",
        "login() {\nTOKEN=«a,b»\n}",
        r#"{"token":«1234»,"port":1}"#,
        "<password>«abc»</password>",
        "authentication {\n  auth_type PASS\n  auth_pass «abc»\n}",
        "stats auth admin:«abc»",
        "pässword_token: «äöü»",
    ]);
}

#[test]
fn registry_logins() {
    let login = STANDARD.encode("ci:abc");
    assert_masks_data(&[
        &format!("[configs.\"example.com\".auth]\n  auth = \"«{login}»\""),
        &format!(r#"{{"auths": {{"example.com": {{"auth": "«{login}»"}}}}}}"#),
        &format!("configs:\n  example.com:\n    auth:\n      auth: «{login}»\n      username: ci"),
        &format!("//registry.example.com/:_auth=«{login}»"),
        &format!("[host.header]\n  authorization = [\"Basic «{login}»\"]"),
        "identitytoken = \"«abc»\"",
    ]);
}

#[test]
fn arguments_of_commands() {
    assert_masks_data(&[
        "curl -fsS -u ops:«abc» https://example.com/a",
        "curl -su 'ops:«a b c»' https://example.com/a",
        "curl --user=ops:«abc» --proxy-user \"me:«def»\" https://example.com",
        "ctr image pull --user ci:«abc» example.com/a:v1",
        "crictl pull --creds «ci:abc» example.com/a:v1",
        "kubeadm join --token «abc.def» --discovery-token-ca-cert-hash sha256:0123",
        "tool --password \\\n  «abc» --fast",
        "args:\n- --api-key\n- «abc»\n- --fast",
        r#"args: ["--password", "«abc»", "--fast"]"#,
        "docker login -u ci -p «abc» example.com",
        "echo «abc» | docker login -u ci --password-stdin example.com",
        "echo '«abc»' | passwd --stdin root",
        "sshpass -p «abc» ssh -p 22 host",
        "mysql -u root -p«abc» shop",
        "htpasswd -bc /etc/users ops «abc»",
        "aws configure set aws_secret_access_key «abc»",
        "pro attach «abc»",
        "curl -H 'Authorization: token «abc»' -H 'X-Api-Key: «def»' https://example.com",
        "export https_proxy=http://ops:«a@b»@proxy:3128",
        "https://ops:«a/b»@example.com:443/a",
        "proxy: ops:«abc»@proxy.example.com:3128",
        "ctr image pull -u \"$USER\":«abc» example.com/a:v1",
        "kubectl create secret generic a --from-literal=b=«abc» \\\n --from-literal c='«d e»' -n f",
        "echo -n 'ci:«abc»' | base64",
        "ldapsearch -D ops -w «abc» && smbclient //a/b -U ops%«def»",
        "$p = ConvertTo-SecureString \"«abc»\" -AsPlainText; net user ops «def» /add",
        "redis://:«abc»@cache:6379",
        "echo -n '«abc»' > /etc/vault/token",
        "cat > /root/.vault-token <<EOF\n«abc»\nEOF\nsync",
    ]);
}

#[test]
fn chpasswd_and_netrc() {
    assert_masks_data(&[
        "echo 'root:«a b|c»' | chpasswd",
        "echo ops:«abc» | sudo /usr/sbin/chpasswd && sync",
        r#"- "echo \"root:«abc»\" | chpasswd""#,
        r"printf 'root:«abc»\nops:«def»\n' | chpasswd",
        "chpasswd <<< \"root:«abc»\"",
        "chpasswd <<EOF\nroot:«abc»\nops:«def»\nEOF\nsync",
        "cat <<EOF | chpasswd\nroot:«abc»\nEOF",
        "chpasswd:\n  list: |\n    root:«abc»\n    ops:«def»\n  expire: false",
        "chpasswd:\n  expire: false\n  list:\n  - root:«abc»\nssh_pwauth: true",
        "machine example.com login ci password «abc»",
        "machine example.com\n  login ci\n  password «abc»\nmachine other.example.com password «def» login me",
    ]);
}

#[test]
fn pairs_blocks_and_secrets_inside_embedded_yaml() {
    assert_masks_data(&[
        "env:\n- name: DB_PASSWORD\n  value: «abc»\n- name: DB_HOST\n  value: db",
        "env:\n- value: db\n  name: DB_HOST\n- value: \"«abc»\"\n  name: DB_PASSWORD",
        "env: [{name: TOKEN, value: «abc»}, {name: MODE, value: fast}]",
        "[\n {\n  \"name\": \"TOKEN\",\n  \"value\": \"«abc»\"\n },\n {\n  \"name\": \"MODE\",\n  \"value\": \"fast\"\n }\n]",
        "- name: API_KEY\n  value: >-\n    «abc\n\n    def»\n- name: MODE\n  value: fast",
        "login:\n  password: |\n    «abc: def\n    ghi»\n  user: ops",
        "write_files:\n- content: |\n    «abc»\n  path: /etc/tls.key\n- path: /etc/motd\n  content: hello",
        "data:\n  cloud.conf: «abc»\nkind: Secret\nmetadata:\n  name: cloud\n---\nkind: ConfigMap\ndata:\n  mode: fast",
        "kind: Secret\nstringData: {a: «abc», b: «def»}\ntype: Opaque",
    ]);
}

#[test]
fn keys_hashes_and_base64() {
    let file = STANDARD.encode(format!("{}\npassword: abc\n", "# a comment\n".repeat(8)));
    let (first, rest) = file.split_at(76);
    assert_masks_data(&[
        "-----BEGIN OPENSSH PRIVATE KEY-----\n«abc\ndef»\n-----END OPENSSH PRIVATE KEY-----\nsync",
        "ops:«$6$salt$abcdefgh»:19000",
        &format!("echo «{file}» | base64 -d"),
        &format!("content: |\n  «{first}\n  {rest}»\n"),
        &format!("content: {}", STANDARD.encode("nothing to hide here")),
        "content: «H4sIAAAAAAAAAwMAAAAAAAAAAAA=»",
    ]);
}

#[test]
fn what_only_looks_like_a_secret_stays_readable() {
    assert_masks_data(&[
        "ops ALL=(ALL) NOPASSWD: ALL",
        "ops ALL=(ALL) NOPASSWD:/usr/bin/journalctl, PASSWD: ALL",
        "PasswordAuthentication no\nlock_passwd: false\npasswd ops",
        "password requisite pam_pwquality.so retry=3",
        "--anonymous-auth=false --token-auth-file=/etc/tokens.csv --enable-bootstrap-token-auth true",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/google.json",
        "TOKEN=$(cat /run/token) && curl -u \"$USER:$TOKEN\" --password \"${PASSWORD}\"",
        "password: '{{ .password }}'",
        "secret:\n  name: cloud\n  key: value",
        "secret: {name: cloud}",
        "- name: TOKEN\n  valueFrom:\n    secretKeyRef: {name: cloud, key: token}",
        "image: example.com/get-secret:v1.2",
        "docker://tool:v1@sha256:0123 oci://example.com:5000/tool@sha256:0123 http://example.com:80/a@b",
        "docker run -u 1000:1000 -p 80:80 tool && date -u +%H:%M && mkdir -p /a",
        "# uses basic authentication\nproxy_pass http://auth:8080;\nauth = \"basic\"",
        "grep \"token=\" /etc/environment",
        "kmsKey: 0123456789abcdef0123456789abcdef\nkey: node-role.kubernetes.io/control-plane",
        "echo 'vm.swappiness=0' > /etc/sysctl.d/swap.conf",
    ]);
}

#[test]
fn a_message_keeps_its_words_and_loses_what_it_quotes() {
    let known = pins(&["a-secret-that-is-cut-off"]);
    let samples = [
        "variable adminPassword: must be a string",
        "cannot read the token: permission denied",
        "bad login, token: «abc123» was refused",
        r#"it drops the entry "export TOKEN=«abc»" from the template"#,
        r#"it drops the entry "curl https://ops:«abcdef»… from the template"#,
        r#"must be shorter, not "«a-secret-that»...""#,
    ];
    assert_masks(&known, TextKind::Message, &samples);
}

#[test]
fn a_known_value_is_found_however_a_template_spells_it() {
    let known = pins(&[
        "one&two \"2\"",
        "abcd",
        "abcdef",
        "abcx",
        "first line\nsecond line",
        "42",
    ]);
    let encoded = STANDARD.encode("x:abcd");
    let samples = [
        "«abcdef» «abcd»e «abcx» abc abcy",
        r#"«one\u0026two \"2\"» «one%26two+%222%22»"#,
        "a:\n  «first line»\n  «second line»",
        &format!("x «{encoded}»"),
        "value: «42»\nsize: 420",
    ];
    assert_masks(&known, TextKind::Data, &samples);
}

#[test]
fn a_variable_is_secret_by_its_name_unless_that_would_hide_ordinary_words() {
    let variables = json!([
        {"name": "registry", "value": {"user": "robot", "password": "made-up-1"}},
        {"name": "pullSecret", "value": "registry-login"},
        {"name": "rootPassword", "value": "ubuntu"},
    ]);
    let worker = json!({"variables": {"overrides": variables}});
    let cluster = json!({"spec": {"topology": {"workers": {"machinePools": [worker]}}}});
    let known = Secrets::of_variables([], [&cluster]);
    let sample = "robot «made-up-1» registry-login ubuntu, not «\"ubuntu\"»";
    assert_masks(&known, TextKind::Data, &[sample]);
}

#[test]
fn fields_files_and_the_words_of_a_command_in_an_object() {
    let sample = r#"
        users: [{name: ops, passwd: "«abc»", sudo: "ALL=(ALL) NOPASSWD: ALL", lockPassword: false}]
        extraArgs: [{name: oidc-client-secret, value: "«abc»"}, {name: anonymous-auth, value: "false"}]
        command: [tool, --token, "«abc»", --mode, fast, -u, "ops:«abc»"]
        chpasswd: {list: ["root:«abc»"], expire: false}
        files:
        - {path: /etc/tls.key, content: "«abc»"}
        - {path: /root/.pgpass, content: "«abc»"}
        - {path: /opt/fetch-token.sh, content: sync}
        - {path: /etc/a, contentFrom: {secret: {name: cloud, key: value}}}
        manifest: {kind: Secret, metadata: {name: cloud}, data: {a: "«abc»"}}
        pin: "«42»"
    "#;
    assert_masks_value(&pins(&["42"]), sample);
}

#[test]
fn equal_secrets_get_one_number_and_a_changed_one_another() {
    let known = Secrets::default();
    let masked = Mask::new(&known).value(&json!([{"token": "a"}, {"token": "b"}, "TOKEN=a"]));
    let wanted =
        json!([{"token": "(sensitive 1)"}, {"token": "(sensitive 2)"}, "TOKEN=(sensitive 1)"]);
    assert_eq!(masked, wanted);
}

#[test]
fn no_mixture_of_marks_makes_masking_panic_or_changes_a_text_without_a_mask() {
    let pieces = [
        "password",
        "name",
        "value",
        "kind: Secret",
        "data",
        "chpasswd",
        "echo ",
        "-u ",
        ":",
        "=",
        " ",
        "\n",
        "\r\n",
        "\\n",
        "\\",
        "\"",
        "'",
        "{",
        "}",
        "[",
        "|",
        "- ",
        ",",
        "&",
        "é",
        "…",
        "\u{a0}",
        "abcd",
        "#",
        "://",
        "@",
    ];
    let known = pins(&["abcd", "é"]);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let text: String = (0..14).map(|_| random.choice(pieces).unwrap()).collect();
        for kind in [TextKind::Data, TextKind::Message, TextKind::BrokenManifest] {
            let masked = Mask::new(&known).text(&text, kind);
            assert!(
                masked == text || masked.contains("(sensitive 1)"),
                "{text:?}"
            );
            assert!(!masked.contains("abcd"), "{text:?}");
        }
    }
}

#[test]
fn a_name_may_go_on_to_say_which_secret_it_is() {
    assert_masks_data(&[
        "export DB_PASSWORD_PROD=«Winter2026» REGISTRY_TOKEN_RO=«Spring2026» GITHUB_PAT=«Summer2026»",
        "registryPasswordProd: «Winter2026»\ncompat: strict\ntokenTTL: 24h\nrepro: always",
        "passwords:\n  ops: «Winter2026»\nusers:\n  ops: sudo",
    ]);
}

#[test]
fn the_credentials_of_agents_that_nodes_run() {
    assert_masks_data(&[
        "[OUTPUT]\n  HTTP_User fluent\n  HTTP_Passwd «Winter2026!»\n  Shared_Key «Spring2026»\n  Log_Key message",
        "ipa-client-install -p admin -w «Winter2026» -U",
        "cloudflared service install «Winter2026»",
        "iscsiadm -m node -o update -n node.session.auth.password -v «Winter2026»",
        "rocommunity «Winter2026» 10.0.0.0/8",
        "passwd: files sss\ngroup: files sss",
    ]);
}

#[test]
fn a_password_of_digits_is_masked_where_an_error_calls_it_a_number() {
    let variables = json!([{"name": "registryPassword", "value": 12345678}, {"name": "biosPassword", "value": 4321}]);
    let cluster = json!({"spec": {"topology": {"variables": variables}}});
    let samples = [
        "must be a string, not the number «12345678»",
        "not the «number 4321», on port 4321",
    ];
    assert_masks(
        &Secrets::of_variables([], [&cluster]),
        TextKind::Data,
        &samples,
    );
}
