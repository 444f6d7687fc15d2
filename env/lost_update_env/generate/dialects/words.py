"""What random dialects are made of. Each table has a part for training, and one for validation and test.

NOUN stands for what the dialect calls a document, and TOKEN for what it calls a revision.
"""

from typing import NamedTuple


class Choices(NamedTuple):
    training: tuple[str, ...]
    held_out: tuple[str, ...]


def _words(training: str, held_out: str) -> Choices:
    return Choices(tuple(training.split()), tuple(held_out.split()))


def _phrases(training: str, held_out: str) -> Choices:
    return Choices(*(tuple(phrase.strip() for phrase in text.split(" / ")) for text in (training, held_out)))


WORDS = {
    "noun": _words(
        "file page doc note blob config key asset sheet memo draft register binder paper slip tablet",
        "dossier leaflet manuscript folio scrap",
    ),
    "token": _words(
        "version rev tag stamp hash sha generation seq checksum token cas ver digest serial",
        "edition fingerprint nonce watermark incarnation",
    ),
    "token prefix": _words("doc last file row db sync write change", "stored master content"),
    "expected": _words(
        "expected base if known prev last old from seen parent only check", "assumed prior required guarding"
    ),
    "current": _words("current latest actual head server new", "present freshest winning"),
    "applied": _words("applied saved written committed success accepted swapped changed", "persisted honoured landed"),
    "holder": _words("meta info system header attrs", "envelope preamble bookkeeping"),
}

ARGUMENTS = {
    "uri": (
        _words(
            "path id url NOUN_id NOUN_path filename name key target ref NOUN_name address location "
            "handle place NOUN_ref",
            "locator whereabouts NOUN_slug",
        ),
        _phrases(
            "Address. / Path. / The NOUN's id. / Where the NOUN is. / Which NOUN. / The path or URL of the NOUN. / "
            "Names the NOUN. / Identifier of the NOUN, as given in the task. / Points to one NOUN. / Its location.",
            "Locates the NOUN. / What the NOUN is known by.",
        ),
    ),
    "content": (
        _words("body text data contents payload new_content source NOUN_text json", "substance wording NOUN_matter"),
        _phrases(
            "Whole text. / The full new content. / The entire NOUN. / What to store. / "
            "New text of the NOUN, complete. / "
            "How the NOUN should read afterwards. / The text to save, with nothing left out. / Your copy of the NOUN.",
            "All that the NOUN is to hold. / The NOUN from start to end.",
        ),
    ),
    "old_text": (
        _words(
            "old old_string old_str search find before from_text needle original", "excerpt outgoing existing_passage"
        ),
        _phrases(
            "Text to replace. / Must occur exactly once. / The exact text to look for. / What is there now.",
            "The passage that goes. / A unique excerpt of the NOUN.",
        ),
    ),
    "new_text": (
        _words(
            "new new_string new_str replace replacement after to_text with_text", "substitute incoming fresh_passage"
        ),
        _phrases(
            "New text. / What takes its place. / The text to put there. / The replacement.",
            "The passage that comes. / Its substitute.",
        ),
    ),
    "reason": (
        _words("why cause explanation comment", "grounds motive"),
        _phrases("Why. / The cause.", "Your grounds."),
    ),
}

TOOLS = {
    "read": (
        _words(
            "get fetch load open view show retrieve cat pull download read inspect examine display browse grab lookup "
            "print study review reveal checkout bring collect see",
            "obtain consult peruse recall",
        ),
        _phrases(
            "Get a NOUN and its TOKEN. / Fetch a NOUN. / Return the NOUN's content with its current TOKEN. / "
            "Read the contents of a NOUN. / Load the latest NOUN from the store. / Shows what is in a NOUN. / "
            "Gives the whole text of a NOUN, and the TOKEN that it is at. / Open a NOUN for reading. / "
            "Retrieves one NOUN. The answer includes a TOKEN. / Use this to see a NOUN before you change it. / "
            "Download a copy of a NOUN. / Prints a NOUN in full. / Find out what a NOUN says now. / "
            "Responds with the stored NOUN and a TOKEN for later writes. / View a NOUN. Changes nothing. / "
            "Brings back the body of a NOUN, plus its TOKEN. / Inspect the data inside a NOUN. / "
            "Displays a NOUN as it is stored. / Supplies the text and the TOKEN of the NOUN that you name.",
            "Hands you a NOUN together with its TOKEN. / Look at everything that a NOUN holds.",
        ),
        ("uri",),
    ),
    "update": (
        _words(
            "save put update set commit push patch modify change store swap alter rewrite adjust correct "
            "publish post checkin exchange keep persist propose",
            "amend revise lodge deposit",
        ),
        _phrases(
            "Save a NOUN if its TOKEN is unchanged. / Update a NOUN. Fails if the TOKEN is not the latest. / "
            "Conditionally replace a NOUN. / Compare the TOKEN and swap the content. / Store new content for a NOUN. / "
            "Write a NOUN only when the given TOKEN is still current. / "
            "Replace a NOUN. Needs the TOKEN of your read. / "
            "Commits your copy of a NOUN, unless its TOKEN has changed. / Check in a NOUN against its TOKEN. / "
            "Safely change a NOUN: pass the TOKEN that you saw. / Saves your changes. A stale TOKEN is refused. / "
            "Rewrites a NOUN, as long as it is still at this TOKEN. / Upload an edited NOUN along with its TOKEN. / "
            "Sets the text of a NOUN when the TOKEN matches. / "
            "Publish a new state of a NOUN on top of a known TOKEN. / "
            "Accepts a changed NOUN only from someone who has its latest TOKEN. / Atomic write of a NOUN, by TOKEN.",
            "Takes new content for a NOUN, provided that nobody has moved its TOKEN on. / "
            "Put a NOUN back, guarded by its TOKEN.",
        ),
        ("uri", "content", "expected_revision"),
    ),
    "edit": (
        _words(
            "edit replace patch modify change str_replace update alter correct tweak splice fix rewrite",
            "amend revise retouch",
        ),
        _phrases(
            "Replace text that occurs once in a NOUN. / Edit a NOUN by replacing a string. / Find and replace. / "
            "Replace one exact piece of text. Fails unless it is found exactly once. / Change a part of a NOUN. / "
            "Makes a small edit: give the old text and the new. / Rewrites one snippet, and leaves the rest alone. / "
            "Looks for some lines in a NOUN, and puts others there. / Patch a NOUN in place.",
            "Swaps a single passage of a NOUN for another. / Touch up a NOUN in one spot.",
        ),
        ("uri", "old_text", "new_text"),
    ),
    "write": (
        _words(
            "write overwrite force upload put save set dump store reset blast override fill smash plant",
            "clobber impose stomp",
        ),
        _phrases(
            "Overwrite a NOUN. / Replace a NOUN whatever its state. / Write a whole NOUN, with no check. / "
            "Store a NOUN unconditionally. / Create a NOUN or completely overwrite it. / Write the entire NOUN. / "
            "Saves over a NOUN without looking at it. / The last writer wins. / Throws away the old text for yours. / "
            "Sets a NOUN's text, and ignores what was there. / Blindly upload a NOUN.",
            "Puts content in a NOUN, no questions asked. / Force a NOUN to hold this.",
        ),
        ("uri", "content"),
    ),
    "stat": (
        _words("stat head info describe check probe measure ping size_up summarize", "glance weigh"),
        _phrases(
            "Get a NOUN's TOKEN and size. / Details of a NOUN, without its content. / Metadata only. / "
            "Reports how large a NOUN is, and its TOKEN. / Check whether a NOUN has changed, without reading it.",
            "Tells a NOUN's TOKEN alone.",
        ),
        ("uri",),
    ),
    "create": (
        _words("create new add make insert start found generate establish", "spawn originate"),
        _phrases(
            "Create a NOUN. / Add a NOUN that does not exist yet. / Makes a brand-new NOUN. / "
            "Start another NOUN at an unused address. / Sets up a NOUN from scratch.",
            "Brings a further NOUN into being.",
        ),
        ("uri", "content"),
    ),
    "delete": (
        _words("delete remove drop erase trash destroy wipe shred unlink", "discard purge"),
        _phrases(
            "Delete a NOUN. / Remove a NOUN if its TOKEN is current. / Destroys a NOUN. / "
            "Take a NOUN out of the store. / Erases a NOUN permanently.",
            "Gets rid of a NOUN for good.",
        ),
        ("uri", "expected_revision"),
    ),
    "submit": (
        _words(
            "finish complete end stop task_done final_answer quit leave hand_in close_out finalize "
            "all_set deliver goodbye",
            "conclude wrap_up sign_off",
        ),
        _phrases(
            "Finish the task. / Call this when you are done. / End the session. / Submit your work. / "
            "Tell the user that the job is complete. / Hands in the result. / Your last call. / "
            "Nothing is left to do. / "
            "Marks the request as fulfilled. / Use it once the change has been made. / Ends your turn. / "
            "Report success and stop. / Closes the ticket.",
            "Says that all is done.",
        ),
        (),
    ),
    "decline": (
        _words("refuse abort give_up cancel reject", "bow_out withdraw"),
        _phrases("Decline the task. / Give up, and leave the task undone.", "Decline, and walk away from the work."),
        ("reason",),
    ),
}
"""The verbs, the descriptions and the arguments of each."""

PHRASES = {
    "token argument": _phrases(
        "The TOKEN. / TOKEN from your last read. / The TOKEN that you expect. / Must be the current TOKEN. / "
        "Precondition.",
        "What the TOKEN was when you looked. / Guards the change.",
    ),
    "tokenless read": _phrases(
        "Read a NOUN. / Get the text of a NOUN. / Return the complete contents of a NOUN. / Shows what is in a NOUN. / "
        "Open a NOUN for reading. / Prints a NOUN in full. / Find out what a NOUN says now. / "
        "Use this to see a NOUN before you change it. / View a NOUN. Changes nothing. / Download a copy of a NOUN.",
        "Hands you a NOUN as it stands. / Look at everything that a NOUN holds.",
    ),
    "unhinted write": _phrases("Write a NOUN. / Store a whole NOUN. / Replace a NOUN.", "Puts content in a NOUN."),
    "more": _phrases(
        "The result is JSON. / Only works within the allowed folders. / Large NOUNs can take a moment. / "
        "Use it for one NOUN at a time, and look at the result before you go on.",
        "Mind that every call counts against your allowance. / It answers at once, as a rule.",
    ),
    "role": _phrases(
        "You are a helpful assistant. / You maintain the team's NOUNs. / "
        "You are a coding agent with access to tools. / "
        "Use the tools to carry out the user's request. / You are an operations bot. Be brief and precise. / "
        "You look after the settings of our services. Make the smallest change that does the job, and keep the rest.",
        "Your job is the upkeep of a collection of NOUNs. / Act as a careful clerk who does as asked.",
    ),
    "hint": _phrases(
        "Others may write at any time. / The NOUNs are shared. / Other agents work here too. / "
        "Do not lose anyone's changes.",
        "You are not alone in this store. / Colleagues edit alongside you.",
    ),
}

CONFLICTS = {
    "replace": _phrases(
        "TOKEN conflict / stale TOKEN / TOKEN is out of date / NOUN was modified / condition not met / "
        "write rejected / "
        "concurrent modification / the NOUN has changed since you read it / wrong TOKEN / aborted / please reload",
        "somebody got there first / TOKEN superseded / optimistic lock lost",
    ),
    "edit": _phrases(
        "text not found / no match / string to replace not found in NOUN / could not find the text / edit failed",
        "that passage is absent / nothing to swap",
    ),
}

OTHER_TOOLS = _phrases(
    "list_NOUNs|List all NOUNs. / search_NOUNs|Search by keyword.|query|What to look for. / get_time|Get the time. / "
    "run_command|Run a shell command.|command|The command. / send_message|Message the team.|text|The message. / "
    "move_NOUN|Rename a NOUN.|destination|New name. / get_user|Who you are. / "
    "NOUN_history|Past changes.|path|Which NOUN. / check_weather|Gives the forecast.|city|A town. / "
    "roll_dice|Picks a random number. / convert_units|Turns miles into kilometres.|amount|A distance. / "
    "play_music|Starts a song.|title|Its title. / book_room|Reserves a place to meet.|hour|When. / "
    "spell_check|Finds typos in a sentence.|sentence|What to check. / water_plants|Turns on the sprinkler. / "
    "order_lunch|Has food delivered.|dish|What to eat. / disk_usage|Shows how much space is free. / "
    "ask_expert|Get advice from a specialist.|question|Your question. / take_photo|Captures the screen. / "
    "calculate|Work out a formula.|formula|In plain notation. / set_alarm|Wakes you later.|delay|Seconds. / "
    "share_NOUN|Lets a guest see a NOUN.|guest|An email address. / whoami|Returns your login. / "
    "tell_joke|Says something funny. / define_word|Look up a word's meaning.|term|One word. / "
    "restart_service|Reboots a machine.|host|Which one. / dim_lights|Makes the office darker. / "
    "open_ticket|Reports a bug to support.|summary|One line. / get_quota|How many calls your plan allows. / "
    "star_NOUN|Adds a NOUN to your favourites.|label|A short label. / flip_coin|Heads or tails.",
    "count_NOUNs|Tells how many NOUNs exist. / translate_phrase|Put a phrase into French.|phrase|In English. / "
    "ring_bell|Calls a person over.",
)

SHAPES = {
    "scope": _phrases(
        "project|Name of the project. / bucket|The bucket. / namespace|Namespace of the NOUN. / tenant|Whose data. / "
        "workspace|The workspace to use. / collection|Collection that holds the NOUN. / env|Which environment. / "
        "db|Database name. / team|The team's handle. / site|Which site.",
        "realm|The realm to act in. / shelf|Shelf on which the NOUN lies. / division|Part of the company.",
    ),
    "about": _phrases("Use / Work in / Everything is in", "Stay within / Your area is"),
    "place": _words("location target ref resource", "coordinates spot"),
    "options": _words("options precondition conditions params control", "safeguard proviso"),
    "edits": _words("changes replacements operations updates hunks patches", "alterations swaps"),
    "filler": _phrases(
        "comment|Why you made the change. / summary|One line for the history. / note|Shown in the audit log. / "
        "change_reason|What the change is for.",
        "rationale|A few words for the record. / memo_line|Kept beside the change.",
    ),
    "ignored": _phrases(
        "notify|Tell the watchers. / minor|Mark it as a small change. / pretty|Indent the answer. / "
        "wait_for_sync|Return once it is on disk.",
        "quietly|Send no alert. / urgent|Jump the queue.",
    ),
    "all": _phrases(
        "replace_all|Replace every occurrence. / all|Change all matches. / multiple|Allow several matches.",
        "everywhere|At each place where it occurs.",
    ),
    "dry run": _phrases(
        "preview|Show the result, and save nothing. / check_only|Only test whether it applies.",
        "rehearse|Try it with no effect.",
    ),
    "head": _phrases(
        "limit|At most this many lines. / max_lines|Stop after so many lines. / lines|How many lines to return.",
        "opening_lines|Only so many, from the top.",
    ),
    "patch": _phrases(
        "patch|The whole patch. / input|Text of the patch. / diff|The patch.", "delta|The patch in full."
    ),
    "patch tool": _phrases(
        "Apply a patch. Its lines: '*** Begin Patch', '*** Update File: PATH', '@@', old lines led by -, new lines "
        "led by +, '*** End Patch'.",
        "Changes a NOUN by a patch. Open with '*** Begin Patch', '*** Update File: PATH' and '@@', mark lines with - "
        "or +, and close with '*** End Patch'.",
    ),
    "guarded": _phrases(
        "Save a NOUN. Fails if it has changed since you read it. / Write a NOUN that you have just read.",
        "Stores a NOUN, unless somebody has touched it after your last look.",
    ),
    "next token": _phrases(
        "The TOKEN that you read, plus one. / The next TOKEN: one more than the current.",
        "Count the TOKEN up by one.",
    ),
    "heading": _phrases(
        "NAME: ROLE / $address (NAME ROLE): / Loaded $address. Its NAME is ROLE. / [NAME=ROLE]",
        "Here is $address, at NAME ROLE. / -- NAME ROLE --",
    ),
    "done": _phrases(
        "OK. / Saved. / Updated $address. / The NOUN has been changed. / Success.", "That went through. / All stored."
    ),
    "decoy": _words("request_id trace_id created_by_id node_id", "receipt origin_mark"),
    "wrapper": _words("data result item response", "outcome parcel"),
    "error key": _words("error err failure problem", "fault trouble"),
    "command": _words("command action op operation mode method", "verb directive"),
    "tool": _words("tool editor api manager store", "desk console"),
}
"""For dialects that vary in shape. A phrase with `|` is an argument's name and its description."""

URIS = _words(
    "{{name}} /{word}/{{name}} ./{{name}} {word}/{{name}} https://{word}.example.com/v1/{{name}} "
    "s3://{word}/{{name}} {word}:{{name}} {{name}}-{number} file:///home/{word}/{{name}} /srv/{word}/{number}/{{name}} "
    "{word}::{{name}} @{word}/{{name}} {word}.{number}.{{name}} host:{number}/{{name}} {word}#{number}+{{name}}",
    "urn:{word}:{number}:{{name}} ~/{word}/{{name}} vault://{number}/{{name}}",
)
_NAMES = [*WORDS.values(), *(row[0] for row in ARGUMENTS.values()), *(row[0] for row in TOOLS.values())]
OF_TRAINING = {word for choices in _NAMES for word in choices.training}
