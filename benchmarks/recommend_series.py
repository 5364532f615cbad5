"""The series in imdb-movie-data, each in order of release.

Model-labelled from the list of titles. Spin-offs, remakes and shared universes are left out.
"""

_SERIES = """
21 Jump Street | 22 Jump Street
300 | 300: Rise of an Empire
Alice in Wonderland | Alice Through the Looking Glass
Captain America: The First Avenger | Captain America: The Winter Soldier | Captain America: Civil War
Cars | Cars 2
Casino Royale | Quantum of Solace | Skyfall | Spectre
Clash of the Titans | Wrath of the Titans
Despicable Me | Despicable Me 2
Diary of a Wimpy Kid | Diary of a Wimpy Kid: Rodrick Rules | Diary of a Wimpy Kid: Dog Days
Divergent | Insurgent | Allegiant
G.I. Joe: The Rise of Cobra | G.I. Joe: Retaliation
Grown Ups | Grown Ups 2
Harry Potter and the Order of the Phoenix | Harry Potter and the Half-Blood Prince
  | Harry Potter and the Deathly Hallows: Part 1 | Harry Potter and the Deathly Hallows: Part 2
Horrible Bosses | Horrible Bosses 2
How to Train Your Dragon | How to Train Your Dragon 2
Iron Man | Iron Man 2 | Iron Man Three
Jack Reacher | Jack Reacher: Never Go Back
Kick-Ass | Kick-Ass 2
Kung Fu Panda | Kung Fu Panda 3
Magic Mike | Magic Mike XXL
Mission: Impossible III | Mission: Impossible - Ghost Protocol | Mission: Impossible - Rogue Nation
Neighbors | Neighbors 2: Sorority Rising
Now You See Me | Now You See Me 2
Nymphomaniac: Vol. I | Nymphomaniac: Vol. II
Olympus Has Fallen | London Has Fallen
Percy Jackson & the Olympians: The Lightning Thief | Percy Jackson: Sea of Monsters
Pirates of the Caribbean: Dead Man's Chest | Pirates of the Caribbean: At World's End
  | Pirates of the Caribbean: On Stranger Tides
Pitch Perfect | Pitch Perfect 2
Resident Evil: Afterlife | Resident Evil: Retribution | Resident Evil: The Final Chapter
Rise of the Planet of the Apes | Dawn of the Planet of the Apes
Rocky Balboa | Creed
Sex and the City | Sex and the City 2
Sherlock Holmes | Sherlock Holmes: A Game of Shadows
Snow White and the Huntsman | The Huntsman: Winter's War
Stake Land | The Stakelander
Star Trek | Star Trek Into Darkness | Star Trek Beyond
Step Up | Step Up 2: The Streets
Taken | Taken 3
Ted | Ted 2
Teenage Mutant Ninja Turtles | Teenage Mutant Ninja Turtles: Out of the Shadows
Terminator Salvation | Terminator Genisys
The Amazing Spider-Man | The Amazing Spider-Man 2
The Avengers | Avengers: Age of Ultron
The Bourne Ultimatum | The Bourne Legacy | Jason Bourne
The Conjuring | The Conjuring 2
The Da Vinci Code | Inferno
The Dark Knight | The Dark Knight Rises
The Expendables | The Expendables 2 | The Expendables 3
The Fast and the Furious: Tokyo Drift | Fast & Furious | Fast Five | Furious 6 | Furious Seven
The Hobbit: An Unexpected Journey | The Hobbit: The Desolation of Smaug
  | The Hobbit: The Battle of the Five Armies
The Hunger Games | The Hunger Games: Catching Fire | The Hunger Games: Mockingjay - Part 1
  | The Hunger Games: Mockingjay - Part 2
The Maze Runner | Maze Runner: The Scorch Trials
The Purge | The Purge: Election Year
Thor | Thor: The Dark World
Transformers | Transformers: Revenge of the Fallen | Transformers: Dark of the Moon
  | Transformers: Age of Extinction
Twilight | The Twilight Saga: Eclipse | The Twilight Saga: Breaking Dawn - Part 1
  | The Twilight Saga: Breaking Dawn - Part 2
Underworld: Rise of the Lycans | Underworld Awakening | Underworld: Blood Wars
X-Men Origins: Wolverine | The Wolverine
X-Men: The Last Stand | X: First Class | X-Men: Days of Future Past | X-Men: Apocalypse
"""

SERIES = [line.split(" | ") for line in _SERIES.strip().replace("\n  |", " |").splitlines()]
