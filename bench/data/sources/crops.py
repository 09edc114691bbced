"""What a class's name says: whether its leaves are healthy, and of which crop they are."""

import re

from bench.names import words_of

# Other names for one thing follow it after a slash, and a hyphen stands for a space.
_CROPS = """
    alfalfa almond aloe amaranth apple apricot areca/arecanut avocado banana/plantain barley basil bean/common-bean
    beet/beetroot/sugarbeet betel bitter-gourd black-gram/urad black-pepper blackberry blueberry bottle-gourd broccoli
    cabbage cacao/cocoa canola/rapeseed cardamom carrot cashew cassava/manioc cauliflower celery cherry chickpea
    citrus/orange coconut coffee corn/maize cotton cowpea cucumber date-palm durian eggplant/aubergine/brinjal fig
    garlic ginger grape/grapevine grapefruit guava hemp/cannabis hibiscus jackfruit jamun jute kale kiwi lemon lentil
    lettuce lime lychee/litchi mango melon millet mint mulberry mung-bean/green-gram mustard neem oat oil-palm okra
    olive onion papaya pea peach peanut/groundnut pear pepper/bell-pepper/capsicum/chili/chilli pigeon-pea pineapple
    pistachio plum pomegranate potato pumpkin radish raspberry rice/paddy rose rubber rye sesame sorghum
    soybean/soy/soya/soyabean/soy-bean/soya-bean spinach squash strawberry sugarcane sunflower sweet-potato taro tea
    tobacco tomato/cherry-tomato turmeric walnut watermelon wheat yam zucchini/courgette
"""
_HEALTHY = """
    healthy health healty heathy normal fresh control mock uninfected asymptomatic symptomless undamaged disease-free
    no-disease non-diseased not-diseased non-infected not-infected no-symptoms
    sano sana saludable sadio sadia saudavel saudaveis sain saine sani sane gesund gesunde gesundes gezond sehat sihat
    sagl\u0131kl\u0131 saglikli zdrowy zdrowe khoe здоровый здоровые здоровая سليم سليمة سالم 健康 正常 健全 건강 정상
"""
_LEAF = "leaf leaves foliage plant hoja folha feuille blatt blatter foglia foglie daun yaprak лист листья 叶 片 葉"
_SYMPTOMS = """
    yellow brown red black white gray grey dry dead diseased infected early late common northern southern bacterial
    fungal viral powdery downy target stem stripe sheath crown curl rust blight blast spot scab smut rot wilt mold mould
    mosaic mildew canker anthracnose septoria cercospora alternaria
"""
_NEGATIONS = {"not", "non", "un", "no", "nicht", "nao", "tidak", "khong", "не", "غير", "不", "非", "비"}


def _pattern(names: list[str]) -> re.Pattern[str]:
    """Match any of the names or its plural, with or without the spaces in it, and the longest first."""
    options = (" ?".join(words_of(name)) for name in sorted(names, key=len, reverse=True))
    return re.compile(rf"\b({'|'.join(options)})(?:e?s)?\b")


_CROP_OF = {name: names.split("/")[0] for names in _CROPS.split() for name in names.split("/")}
_CROP_NAME, _HEALTHY_WORD, _LEAF_WORD = map(_pattern, (list(_CROP_OF), _HEALTHY.split(), _LEAF.split()))
_CROP_OF = {name.replace("-", ""): crop for name, crop in _CROP_OF.items()}


def says_healthy(label: str) -> bool:
    text, found = _HEALTHY_WORD.subn("", " ".join(words_of(label)))
    return bool(found) and _NEGATIONS.isdisjoint(text.split())


def _says_leaf(label: str) -> bool:
    return bool(_LEAF_WORD.search(" ".join(words_of(label))))


def may_be_a_crops_leaf(label: str) -> bool:
    """Match `Teff leaf`, whose crop is not among the well-known ones, but not `Yellow leaf`."""
    return len(other_words(label)) == 1 and not starts_with_a_symptom(label) and _says_leaf(label)


def starts_with_a_symptom(label: str) -> bool:
    """Match `Leaf Rust`, which names no crop, but not `Teff rust`."""
    return any(word in _SYMPTOMS.split() for word in other_words(label)[:1])


def known_crop(label: str) -> str | None:
    """Return the first well-known crop in a name: corn for `Maize rust`, tomato for `Tomato tobacco mosaic`."""
    found = _CROP_NAME.search(" ".join(words_of(label)))
    return _CROP_OF[found[1].replace(" ", "")] if found else None


def other_words(label: str) -> list[str]:
    """List a name's words but for those that mean healthy or leaf."""
    return _LEAF_WORD.sub("", _HEALTHY_WORD.sub("", " ".join(words_of(label)))).split()


def is_only_a_crop(label: str) -> bool:
    """Match PlantDoc's way to name a healthy class: `Tomato leaf`."""
    return (
        bool(known_crop(label)) and _says_leaf(label) and not _CROP_NAME.sub("", " ".join(other_words(label))).strip()
    )
