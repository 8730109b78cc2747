---
# What a service is asked if it has no `verify` of its own.

# Easy enough for the smallest base model. Two answers run to several tokens, because a broken KV cache or
# all-to-all can get the first one right.
generate:
  - prompt: Rome is the capital of Italy. London is the capital of England. Paris is the capital of
    chat: Of which country is Paris the capital?
    expect: [France]
  - prompt: Monday, Tuesday, Wednesday,
    chat: List the days of the week in English, starting with Monday.
    expect: [Thursday, Friday, Saturday]
  - prompt: January, February, March, April, May,
    chat: List the months of the year in English.
    expect: [June, July, August]

# Even random weights put texts that share words close together. So the wrong texts share the query's words, and the
# right one only its meaning.
search:
  - query: How do I cook pasta?
    expect: Boil spaghetti in salted water for ten minutes, then drain it.
    others:
      - The passport office explains how I do a renewal.
      - How the tides move depends on the moon.
      - I do my taxes in April.
      - A violin has four strings.
  - query: What should I do about a toothache?
    expect: See your dentist soon, and take painkillers for sore teeth.
    others:
      - The film is about a robot.
      - A train should leave the station at noon.
      - What I do at work is write software.
      - Glaciers carve deep valleys.
  - query: Which animal is the largest in the ocean?
    expect: Blue whales are bigger than any other sea creature.
    others:
      - The bakery is in the next street.
      - The meeting, which is in the morning, was moved.
      - The password is in the drawer.
      - Interest rates rose last spring.
  - query: Why does my car not start in winter?
    expect: Cold weather drains a vehicle's battery, so its engine fails to turn over.
    others:
      - My sister does not sing in the choir.
      - The poem does not say why he left.
      - My lawyer does not work in Lisbon.
      - Bees make honey from nectar.

# speech.ogg says "The children walked to the river on Monday morning." Piper's LJSpeech voice spoke it; the LJ Speech
# data set is in the public domain.
transcribe:
  - expect: [children, river, Monday, morning]
    audio: speech.ogg
    language: en
