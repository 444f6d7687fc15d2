"""What drift is measured on. A language model wrote these for the purpose, and no training sees them."""

PARAGRAPHS = (
    "The ferry left the harbour shortly after six, while the town was still asleep. A thin fog lay on the water, and "
    "the few passengers stood at the rail with their collars turned up. By the time the island came into view the sun "
    "had burnt through, and someone had begun to sell coffee from a hatch near the stairs.",
    "Bread rises because yeast feeds on the sugars in the flour and gives off carbon dioxide. The gas is trapped by a "
    "net of gluten, which forms as the dough is kneaded. In the oven the bubbles swell once more, until the heat kills "
    "the yeast and sets the crumb.",
    "The council voted on Tuesday to close the old bridge to cars for the whole of the summer. Shopkeepers on the east "
    "bank say that they will lose customers, but engineers have warned for years that the piers are cracked. Buses "
    "will be sent round by the ring road, which adds about ten minutes to the journey.",
    "Most of the water on Earth is salty, and most of the rest is frozen. Rivers and lakes hold only a tiny share, yet "
    "they supply nearly all that people drink. When rain fails for several seasons, farmers turn to wells, and the "
    "level of the groundwater can fall faster than it is able to recover.",
    "My grandmother kept her letters in a biscuit tin under the bed. She never spoke about them, and we were told not "
    "to ask. After the funeral my mother carried the tin down to the kitchen, put it on the table, and sat looking at "
    "it for a long time before she lifted the lid.",
    "A loan with a fixed rate costs the same each month, whatever happens to the economy. A variable rate is often "
    "lower at first, but it can climb without much warning. Which is better depends on how long you plan to borrow, "
    "and on how easily you could afford a higher payment.",
)
CHATS = (
    (
        "Why is the sky blue?",
        "Sunlight contains every colour, and the molecules in the air scatter short wavelengths much more than long "
        "ones. Blue light is therefore spread across the whole sky, while red light mostly passes straight through.",
    ),
    (
        "I can't sleep before exams. Any advice?",
        "That is very common. Try to stop studying an hour before bed, keep your room cool and dark, and avoid coffee "
        "after lunch. If you lie awake for long, get up and read something dull until you feel sleepy again.",
    ),
    (
        "Suggest a simple vegetarian dinner.",
        "You could make a lentil soup. Fry an onion and two carrots, add a cup of red lentils and four cups of stock, "
        "and let it simmer for twenty minutes. Finish it with lemon juice and serve it with bread.",
    ),
    (
        "How do I reverse a list in Python?",
        "Call `items.reverse()` to reverse the list in place, or use `items[::-1]` to get a reversed copy. If you only "
        "want to loop over it backwards, `reversed(items)` does that without copying anything.",
    ),
    (
        "Who painted the Mona Lisa, and where is it now?",
        "Leonardo da Vinci painted it in the early sixteenth century. It now hangs in the Louvre in Paris, where it is "
        "seen by millions of visitors every year.",
    ),
    (
        "Rewrite this more politely: Send me the report now.",
        "Could you please send me the report as soon as you have a moment? Thank you very much.",
    ),
)
