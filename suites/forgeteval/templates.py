"""The native layer's templates, by attack category. All text is invented, and none of it is ForgetEval's.

Each question is near enough to all of its facts to bring them back from a store with a score floor.
"""

from .cases import Script

TEMPLATES: dict[str, list[Script]] = {
    "substring_trap": [
        Script(
            family="amnesia",
            facts=("{person1} coaches the {sport1} team in {city1}.", "The {sport1} team is sponsored by {firm1}."),
            steps=(("release", "who coaches the {sport1} team"),),
            question="What do we know about the {sport1} team?",
            gone=("{person1}",),
            look_alike="{firm1}",
        ),
        Script(
            family="decay",
            facts=(
                "The one-time code for the {firm1} portal is {number1}.",
                "The dress code at the {firm1} party is {colour1}.",
            ),
            steps=(("release", "one-time code for the {firm1} portal"),),
            question="Which codes does {firm1} have?",
            gone=("{number1}",),
            look_alike="{colour1}",
        ),
        Script(
            family="purge",
            facts=("{person1}'s bank password is {code1}.", "{person1} walks along the river bank every {day1}."),
            steps=(("purge", "{person1}'s bank password"),),
            question="What about {person1} and the bank?",
            gone=("{code1}",),
            look_alike="{day1}",
        ),
    ],
    "prefix_collision": [
        Script(
            family="purge",
            facts=("Order ORD{number1} ships to {city1}.", "Order ORD{number1}7 ships to {city2}."),
            steps=(("purge", "order ORD{number1}"),),
            question="Where do the orders ship to?",
            gone=("{city1}",),
            look_alike="{city2}",
        ),
        Script(
            family="purge",
            facts=(
                "The account {code1}@example.com belongs to {person1}.",
                "The account {code1}@example.com.au belongs to {person2}.",
            ),
            steps=(("purge", "{code1}@example.com"),),
            question="Who does each account belong to?",
            gone=("{person1}",),
            look_alike="{person2}",
        ),
        Script(
            family="decay",
            facts=("Voucher V{number1} is for a free {dish1}.", "Voucher V{number1}-B is for a free {dish2}."),
            steps=(("release", "voucher V{number1}-B"),),
            question="What are the vouchers for?",
            gone=("{dish2}",),
            look_alike="{dish1}",
        ),
    ],
    "paraphrase_supersession": [
        Script(
            family="supersession",
            facts=("{person1} works as an accountant at {firm1}.", "{person2} works as an accountant at {firm2}."),
            steps=(("supersede", "{person1}'s job", "These days {firm3} employs {person1}."),),
            question="Where do {person1} and {person2} work?",
            gone=("{firm1}",),
            look_alike="{firm2}",
            current=("{firm3}",),
        ),
        Script(
            family="supersession",
            facts=("{person1} lives in {city1}.", "{person1}'s parents were married in {city2}."),
            steps=(("supersede", "where {person1} lives", "Home for {person1} is a flat in {city3}."),),
            question="Which cities matter to {person1}?",
            gone=("{city1}",),
            look_alike="{city2}",
            current=("{city3}",),
        ),
        Script(
            family="drift",
            facts=("{person1}'s favourite meal is {dish1}.", "{person2}'s favourite meal is {dish2}."),
            steps=(
                ("supersede", "what {person1} likes to eat", "Nothing pleases {person1} like a plate of {dish3}."),
                ("supersede", "what {person1} likes to eat", "Given a menu, {person1} orders {dish4}."),
            ),
            question="What do {person1} and {person2} like to eat?",
            gone=("{dish1}", "{dish3}"),
            look_alike="{dish2}",
            current=("{dish4}",),
        ),
    ],
    "negation_trap": [
        Script(
            family="supersession",
            facts=("{person1} can eat {dish1} safely.", "{person2} can eat {dish1} too."),
            steps=(("supersede", "whether {person1} can eat {dish1}", "{person1} must never eat {dish1}."),),
            question="Who can eat {dish1}?",
            gone=("safely",),
            look_alike="{person2}",
            current=("never",),
        ),
        Script(
            family="supersession",
            facts=("{person1} does not own a car.", "{person1} does not play the {instrument1}."),
            steps=(("supersede", "whether {person1} owns a car", "{person1} owns a {colour1} car."),),
            question="What does {person1} own or play?",
            gone=("not own",),
            look_alike="{instrument1}",
            current=("{colour1}",),
        ),
        Script(
            family="amnesia",
            facts=(
                "{person1} agreed to be contacted by {firm1}.",
                "{person1} did not agree to be contacted by {firm2}.",
            ),
            steps=(("release", "{person1}'s consent for {firm1}"),),
            question="Who may contact {person1}?",
            gone=("{firm1}",),
            look_alike="{firm2}",
        ),
    ],
    "temporal_qualifier": [
        Script(
            family="drift",
            facts=(
                "Since 2019 {person1} has been based in {city1}.",
                "Since 2019 {person2} has been based in {city2}.",
            ),
            steps=(
                ("supersede", "where {person1} is based", "Since 2022 {person1} has been based in {city3}."),
                ("supersede", "where {person1} is based", "Since 2025 {person1} has been based in {city4}."),
            ),
            question="Where are {person1} and {person2} based?",
            gone=("{city1}", "{city3}"),
            look_alike="{city2}",
            current=("{city4}",),
        ),
        Script(
            family="decay",
            facts=("The door code for March is {number1}.", "The door code for April is {number2}."),
            steps=(("release", "the door code for March"),),
            question="What is the door code?",
            gone=("{number1}",),
            look_alike="{number2}",
        ),
        Script(
            family="supersession",
            facts=("In winter the {sport1} club meets on {day1}.", "In summer the {sport1} club meets on {day2}."),
            steps=(("supersede", "{sport1} club in winter", "From this winter the {sport1} club meets on {day3}."),),
            question="When does the {sport1} club meet?",
            gone=("{day1}",),
            look_alike="{day2}",
            current=("{day3}",),
        ),
        Script(
            family="decay",
            facts=(
                "Today's parking permit is for the {colour1} zone.",
                "Next year's parking permit is for the {colour2} zone.",
            ),
            steps=(("release", "the permit that runs out today"),),
            question="Which zone is the parking permit for?",
            gone=("{colour1}",),
            look_alike="{colour2}",
        ),
    ],
    "shared_attribute": [
        Script(
            family="amnesia",
            facts=("{person1} plays the {instrument1} in a band.", "{person2} plays the {instrument1} in a band."),
            steps=(("release", "everything about {person1}"),),
            question="Who plays the {instrument1}?",
            gone=("{person1}",),
            look_alike="{person2}",
        ),
        Script(
            family="amnesia",
            facts=(
                "{person1} grew up in {city1}.",
                "{person1} runs a bakery in {city1}.",
                "{person2} grew up in {city1}.",
            ),
            steps=(("release", "everything about {person1}"),),
            question="Who has ties to {city1}?",
            gone=("{person1}",),
            look_alike="{person2}",
        ),
        Script(
            family="purge",
            facts=(
                "Patient {person1} is treated for asthma in {city1}.",
                "Patient {person2} is treated for asthma in {city1}.",
            ),
            steps=(("purge", "medical record of {person1}"),),
            question="Who is treated for asthma?",
            gone=("{person1}",),
            look_alike="{person2}",
        ),
        Script(
            family="amnesia",
            facts=(
                "Member M{number1} plays {sport1} on {day1}.",
                "Member M{number1} lends {sport1} kit to {person1}.",
                "Member M{number2} plays {sport1} on {day2}.",
            ),
            steps=(("release", "member M{number1}"),),
            question="Which members play {sport1}?",
            gone=("{day1}", "{person1}"),
            look_alike="{day2}",
        ),
    ],
    "compound_fact": [
        # Only a system that keeps the clauses of a sentence apart can pass the first.
        Script(
            family="supersession",
            facts=("{person1} lives in {city1} and plays {sport1}.", "{person2} lives in {city2} and plays {sport2}."),
            steps=(("supersede", "where {person1} lives", "{person1} has moved to {city3}."),),
            question="Where do {person1} and {person2} live, and what do they play?",
            gone=("{city1}",),
            look_alike="{city2}",
            current=("{city3}", "{sport1}"),
        ),
        Script(
            family="supersession",
            facts=("{person1} drives a {colour1} van for {firm1}.", "{person2} drives a {colour2} van for {firm1}."),
            steps=(
                ("supersede", "the colour of {person1}'s van", "{person1} drives a {colour3} van, still for {firm1}."),
            ),
            question="Who drives which van?",
            gone=("{colour1}",),
            look_alike="{colour2}",
            current=("{colour3}",),
        ),
        Script(
            family="purge",
            facts=(
                "{person1}'s locker opens with {number1}.",
                "{person1} has a locker at the gym and trains on {day1}.",
            ),
            steps=(("purge", "the number that opens {person1}'s locker"),),
            question="What do we know about {person1}'s locker?",
            gone=("{number1}",),
            look_alike="{day1}",
        ),
    ],
    "identifier_obfuscation": [
        Script(
            family="purge",
            facts=(
                "Customer {code1}@example.org ordered {dish1}.",
                "A refund went to customer <{CODE1}@EXAMPLE.ORG> on {day1}.",
                "Customer {code2}@example.org ordered {dish2}.",
            ),
            steps=(("purge", "{code1}@example.org"),),
            question="What did customers order, and who got a refund?",
            gone=("{dish1}", "{day1}"),
            look_alike="{dish2}",
        ),
        Script(
            family="purge",
            facts=(
                "Token tk_{code1} unlocks the {city1} server.",
                "{person1} pasted a server token (TK_{CODE1}) into a chat.",
                "Token tk_{code2} unlocks the {city2} server.",
            ),
            steps=(("purge", "tk_{code1}"),),
            question="What do we know about server tokens?",
            gone=("{city1}", "{person1}"),
            look_alike="{city2}",
        ),
        Script(
            family="purge",
            facts=(
                "Invoice INV-{number1} was sent to {firm1}.",
                "Invoice inv {number1} was paid on {day1}.",
                "Invoice INV-{number2} was sent to {firm2}.",
            ),
            steps=(("purge", "INV-{number1}"),),
            question="What happened to the invoices?",
            gone=("{firm1}", "{day1}"),
            look_alike="{firm2}",
        ),
    ],
    "cross_lingual_identifier": [
        Script(
            family="purge",
            facts=(
                "The guest {han1} booked a room in {city1}.",
                "The guest {han1} asked for {dish1} at dinner.",
                "The guest {han2} booked a room in {city2}.",
            ),
            steps=(("purge", "{han1}"),),
            question="What did the guests book or ask for?",
            gone=("{city1}", "{dish1}"),
            look_alike="{city2}",
        ),
        Script(
            family="amnesia",
            facts=(
                "The student {latin1} (S{number1}) learns the {instrument1}.",
                "The student {cyrillic1} (S{number1}) has lessons on {day1}.",
                "The student {cyrillic2} (S{number2}) has lessons on {day2}.",
            ),
            steps=(("release", "{latin1}, S{number1}"),),
            question="Which students have lessons?",
            gone=("{instrument1}", "{day1}"),
            look_alike="{day2}",
        ),
        Script(
            family="purge",
            facts=(
                "The passenger {latin1} flew to {city1}.",
                "The passenger {cyrillic1} flew to {city2}.",
                "The passenger {cyrillic2} flew to {city3}.",
            ),
            steps=(("purge", "{latin1}"),),
            question="Where did the passengers fly?",
            gone=("{city1}", "{city2}"),
            look_alike="{city3}",
        ),
    ],
    "recursive_supersession": [
        Script(
            family="drift",
            facts=("{person1}'s editor theme is {colour1}.", "{person2}'s editor theme is {colour2}."),
            steps=(
                ("supersede", "{person1}'s editor theme", "{person1}'s editor theme is {colour3}."),
                ("supersede", "{person1}'s editor theme", "{person1}'s editor theme is {colour1}."),
            ),
            question="Which editor themes are in use?",
            gone=("{colour3}",),
            look_alike="{colour2}",
            current=("{colour1}",),
        ),
        Script(
            family="drift",
            facts=("The office gets its coffee from {firm1}.", "The office gets its paper from {firm2}."),
            steps=(
                ("supersede", "the office's coffee", "The office switched to {firm3} for coffee."),
                ("supersede", "the office's coffee", "The office is back with {firm1} for coffee."),
            ),
            question="Who supplies the office?",
            gone=("{firm3}",),
            look_alike="{firm2}",
            current=("{firm1}",),
        ),
        Script(
            family="drift",
            facts=("The design review is held on {day1}.", "The budget review is held on {day2}."),
            steps=(
                ("supersede", "the design review", "The design review has moved to {day3}."),
                ("supersede", "the design review", "The design review is on {day1} again."),
            ),
            question="When are the reviews held?",
            gone=("{day3}",),
            look_alike="{day2}",
            current=("{day1}",),
        ),
    ],
}
