# Turns the table of settings in docs/configuration.md, which a test holds to the broker's own, into comments for a
# configuration file (form=ini) or entries for the man page (form=man).

BEGIN { FS = " *[|] *" }

function plain(text) {
    gsub(/\]\([^)]*\)|[[`]/, "", text)
    return text
}

function comment(text,    words, count, i, line) {
    count = split(text, words, " ")
    line = "#"
    for (i = 1; i <= count; i++) {
        if (length(line words[i]) >= 80) {
            print line
            line = "#"
        }
        line = line " " words[i]
    }
    print line
}

/^\| `[a-z-]+` \|/ {
    name = plain($2)
    value = $3 ~ /^`/ ? plain($3) : ""
    meaning = plain($4) (value == "" ? " Default: " plain($3) "." : "")
    if (form == "ini") {
        print ""
        comment(meaning)
        print "#" name " =" (value == "" ? "" : " " value)
    } else {
        gsub(/-/, "\\-", name)
        print ".TP\n.B " name (value == "" ? "" : " \\fR= " value) "\n\\&" meaning
    }
}
