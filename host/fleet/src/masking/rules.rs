//! The patterns of credentials, each below an example in which `S` is the secret. Case is ignored unless `(?-i:…)` says
//! otherwise.

/// What the unnamed group of a pattern holds.
#[derive(Clone, Copy)]
pub(super) enum Holds {
    Secret,
    /// A secret if the group `name` says so.
    NamedValue,
    /// A secret if the group `name` is the path of a secret file.
    FileContent,
    /// The password of the user in the group `name`, unless the two are something else with a colon in it.
    Password,
    /// Lines of `user:password`.
    Accounts,
    /// Arguments, among them `--from-literal=key=value`.
    Literals,
}

/// In the patterns, each of these words stands for its text.
#[rustfmt::skip]
pub(super) const PARTS: [(&str, &str); 6] = [
    // One word of a command, in quotes or not.
    ("WORD", r#"(?:\\*"((?:[^"\n\\]|\\+[^"\n\\])+)|'([^'\n]+)|([^\s"'\\<>|&-][^\s"']*))"#),
    // From a flag to its value, in a script or in a list of JSON or YAML.
    ("GAP", r#"(?:\\*["']?(?:,\s*|[ \t]*\n[ \t]*-[ \t]+|[ \t]+\\\n[ \t]*|[ \t]+))"#),
    // The other words of the same command.
    ("ARGUMENTS", r"(?:[^\n|;&]|\\\n)*?"),
    // A command that prints its words.
    ("PRINTED", r#"\b(?:echo|printf)(?: +-[neE]+)* +((?:"[^"]*"|'[^']*'|[^\n|>"';&])+)"#),
    // Lines of user:password.
    ("LOGINS", r"((?:[ \t]*[\w.-]+:[^\n]+\n?)+)"),
    // A here-document, up to the word in capitals that ends it.
    ("DOCUMENT", r"\n((?s:.)*?)\n[ \t]*(?-i:[A-Z_]{3,})[ \t\r]*(?:\n|$)"),
];

#[rustfmt::skip]
pub(super) const RULES: &[(Holds, &str)] = &[
    // -----BEGIN EC PRIVATE KEY----- S -----END
    (Holds::Secret, r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----((?s:.)*?)(?:-----END|$)"),
    // $6$salt$hash
    (Holds::Secret, r#"(\$(?:[1567y]|2[abxy]|apr1|argon2\w+)\\?\$[^\s"':]{8,})"#),
    // ghp_S, and other tokens whose issuer gives them a prefix
    (Holds::Secret, r"\b((?-i:gh[pousr]_|github_pat_|glpat-|dckr_pat_|xox[abprs]-|hv[sb]\.|tskey-|AGE-SECRET-KEY-)[\w-]{16,})"),
    // eyJS.eyJS.S, a JWT
    (Holds::Secret, r"\b((?-i:eyJ)[\w-]{8,}\.(?-i:eyJ)[\w-]{8,}\.[\w-]*)"),
    // K10hash::server:S, a token of k3s or RKE2
    (Holds::Secret, r"\b(?-i:K10)[0-9a-f]{16,}::\w+:([\w.-]+)"),

    // https://user:S@host
    (Holds::Password, r#"://(?<name>[^\s/:"']*):([^\s/"']+)@(?:sha256:)?"#),
    // https://user:S/S@host, where digits before the slash would be a port
    (Holds::Password, r#"://(?<name>[^\s/:"'\[]*):([^\s/@"']*[^\s/@"'\d][^\s/@"']*/[^\s@"']*)@(?:sha256:)?"#),
    // http_proxy=user:S@host
    (Holds::Password, r#"proxy\w*["']?[ =:]+["']?(?<name>[\w.-]+):([^\s/"']+)@"#),
    // user:S@host:3128 and user:S@tcp(host)
    (Holds::Password, r#"(?<name>\w+):([^\s:/"']+)@(?:tcp\(|[\w-]+\.[\w.-]+:\d)"#),
    // https://S@github.com
    (Holds::Secret, r"https?://([\w-]{20,})@"),
    // https://host/file?sig=S
    (Holds::Secret, r#"[?&](?:sig|signature|x-amz-signature|x-goog-signature)=([^\s&"'\\]+)"#),
    // https://hooks.slack.com/services/S
    (Holds::Secret, r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]+)"),
    // Authorization: token S
    (Holds::Secret, r#"\bauthorization\\*["']?[ \t]*[:=][ \t\[\\"']*(?:basic|bearer|token|apikey) +([^\s"'\\]+)"#),
    // Bearer S, where S is no word in lower case
    (Holds::Secret, r"\b(?:bearer|basic) +([\w.~+/-]+(?-i:[0-9A-Z])[\w.~+/-]{6,}=*)"),
    // Cookie: session=S
    (Holds::Secret, r#"\bcookie: *[\w.-]+=([^\n"']+)"#),

    // --api-key S
    (Holds::NamedValue, r#"(?:^|[\s"'\[])(?<name>--?[\w-]*(?:pass(?:word|wd|phrase)?|pwd|token|secret|credentials?|creds|key|auth))GAPWORD"#),
    // -u "user:S"
    (Holds::Password, r#"(?:^|[\s"'\[])(?:-[a-z]*u|--(?:proxy-)?user(?:name)?)(?:GAP|=)?\\*"(?<name>[\w.@$\\{}-]+):([^"\n]+)"#),
    // -u 'user:S'
    (Holds::Password, r#"(?:^|[\s"'\[])(?:-[a-z]*u|--(?:proxy-)?user(?:name)?)(?:GAP|=)?'(?<name>[\w.@$\\{}-]+):([^'\n]+)"#),
    // -u user:S and -u "$USER":S
    (Holds::Password, r#"(?:^|[\s"'\[])(?:-[a-z]*u|--(?:proxy-)?user(?:name)?)(?:GAP|=)?(?<name>[\w.@$\\{}-]+|"[^"\s:]+"):WORD"#),
    // smbclient -U user%S
    (Holds::Secret, r#"\s(?-i:-U|--user)[ =]+["']?[\w.@\\-]+%([^\s"']+)"#),
    // docker login -p S
    (Holds::Secret, r#"\b(?:login|sshpass|useradd|usermod)\b(?:ARGUMENTS[\s"'])?(?-i:-p)(?:GAP|=)?WORD"#),
    // ipmitool -P S
    (Holds::Secret, r"\bipmitool\bARGUMENTS (?-i:-P) *WORD"),
    // mysql -pS
    (Holds::Secret, r"\b(?:mysql\w*|mariadb)\bARGUMENTS (?-i:-p)WORD"),
    // redis-cli -a S, ldapsearch -w S and SUSEConnect -r S
    (Holds::Secret, r"\b(?:redis-cli\bARGUMENTS -a|ldap\w+\bARGUMENTS (?-i:-w)|SUSEConnect\bARGUMENTS (?:-r|--regcode))[ =]+WORD"),
    // htpasswd -b file user S
    (Holds::Secret, r"\bhtpasswd(?: +-\w+)* +-\w*(?-i:b)\w*(?: +-\w+)*(?: +[^\s|;&>]+){1,2} +WORD"),
    // vault login S
    (Holds::Secret, r"\b(?:openssl passwd|vault login|(?:pro|ua) attach|rootpw|ConvertTo-SecureString)(?: +-\S+)* +WORD"),
    // ipa-client-install -w S, cloudflared service install S and iscsiadm -n node.session.auth.password -v S
    (Holds::Secret, r"\b(?:ipa-client-install\bARGUMENTS (?-i:-w)|cloudflared service install|iscsiadm\bARGUMENTS\.password(?:_in)? +(?:-v|--value))[ =]+WORD"),
    // rocommunity S, in snmpd.conf
    (Holds::Secret, r"(?m)^[ \t]*r[ow]community6?[ \t]+WORD"),
    // net user name S
    (Holds::Secret, r"\bnet user +\S+ +([^\s/*]\S*)"),
    // aws configure set aws_secret_access_key S
    (Holds::NamedValue, r"\b(?:configure|config) set +(?<name>[\w.:/-]+) +WORD"),
    // kubectl create secret generic name --from-literal=key=S
    (Holds::Literals, r"\bcreate secret generic\b((?:\\\n|[^\n|;])+)"),
    // ${TOKEN:-S}
    (Holds::Secret, r"\$\{\w*(?:password|token|secret|key):?[-=]([^}\n]+)\}"),

    // echo S | passwd --stdin
    (Holds::Secret, r"PRINTED\|[^\n|;&]*(?:\bpasswd\b|-stdin\b|--with-token\b|\bsudo -S\b|\bkinit\b|\bcryptsetup\b|\b(?:realm|adcli) join\b)"),
    // passwd --stdin <<< S
    (Holds::Secret, r"(?:\bpasswd\b|-stdin\b|\bkinit\b|\b(?:realm|adcli) join\b)[^\n<|;&]*<<<[ \t]*WORD"),
    // echo S > /etc/token
    (Holds::FileContent, r#"PRINTED(?:\| *base64 +-\S+ *)?(?:>>?|\| *(?:sudo +)?tee(?: +-a)?) *["']?(?<name>[^\s"';&]+)"#),
    // cat > /etc/token <<EOF
    (Holds::FileContent, r#"(?:>|\btee) *["']?(?<name>[^\s"'<>]+)["']? *<<[^\n]*DOCUMENT"#),
    // cat <<EOF > /etc/token
    (Holds::FileContent, r#"<<[^\n>|]*(?:>>?|\| *(?:sudo +)?tee) *["']?(?<name>[^\s"']+)[^\n]*DOCUMENT"#),

    // echo user:S | chpasswd, also by way of a file, and echo user:S | base64
    (Holds::Accounts, r"PRINTED(?:\|[^\n|;&]*\bchpasswd\b|>[^\n]*\bchpasswd *<|\| *base64\b)"),
    // chpasswd <<< user:S
    (Holds::Accounts, r#"\bchpasswd\b[^\n<]*<<<[ \t]*("[^"]*"|'[^']*'|\S+)"#),
    // chpasswd <<EOF
    (Holds::Accounts, r"(?:\bchpasswd\b[^\n]*<<|<<[^\n]*\bchpasswd\b)[^\n]*\nLOGINS"),
    // chpasswd: {list: [user:S]}, in cloud-init
    (Holds::Accounts, r#"\bchpasswd:[\s{]*(?:expire: *\w+[\s,]*)?list:((?:[\s|>+"'\[-]*[\w.-]+:\S[^\n]*)+)"#),

    // tokens: [S, S]
    (Holds::NamedValue, r#"(?<name>[\w.-]*(?:password|token|credential)s?)\\*["']?[ \t]*[:=][ \t]*\[([^\]\n{]+)\]"#),
    // The same with a line for each entry.
    (Holds::NamedValue, r"(?<name>[\w.-]*(?:password|token|credential)s?):[ \t\r]*\n[ \t]*- ([^\s:]+\r?(?:\n[ \t]*- [^\s:]+\r?)*)(?:\n|$)"),
    // machine host login user password S, in .netrc
    (Holds::Secret, r"\b(?:machine|login|account)\s+\S+\s+password\s+WORD"),
    // auth_pass S, alone on its line
    (Holds::NamedValue, r#"(?m)^[ \t]*(?<name>[\w.-]*(?:pass|password|passphrase|_passwd|pw|psk|token|secret|_key))[ \t]+WORD["';\t\r ]*$"#),
    // stats auth user:S, in HAProxy
    (Holds::Password, r"\bstats auth +(?<name>[^\s:]+):(\S+)"),
    // <password>S</password>
    (Holds::NamedValue, r"<(?<name>[\w.-]*(?:password|passphrase|token|secret|key))>([^<\n]+)</"),
    // user:S…, where a message has cut off the end by which a login would be known
    (Holds::Secret, r#"\w:([^\s/:"']{3,})(?u:…|\.\.\.")"#),
];
