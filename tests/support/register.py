"""A made-up company register in the layout of EGRUL: windows-1251, about 11 KB a company, and no personal names."""

import random
import zipfile

FEED = {"record": "СвЮЛ", "id": "ОГРН", "newer_by": "ДатаВып", "collection": "companies"}

_SYLLABLES = ["ВЕ", "ГА", "ДО", "ЗУ", "КИ", "ЛО", "МЕ", "НА", "ПРО", "РУ", "СТА", "ТЕХ", "ФИ", "ЦЕ"]
_TRADES = ["Торговля оптовая", "Производство", "Ремонт и обслуживание", "Аренда и лизинг", "Хранение и перевозка"]
_GOODS = [
    "строительных материалов",
    "бытовой техники",
    "пищевых продуктов",
    "машин и оборудования",
    "изделий из бумаги",
]
_EVENTS = [
    "Создание юридического лица",
    "Изменение сведений о юридическом лице, содержащихся в реестре",
    "Представление сведений об учете юридического лица в налоговом органе",
]
_PAPERS = ["ЗАЯВЛЕНИЕ О РЕГИСТРАЦИИ", "УСТАВ ЮРИДИЧЕСКОГО ЛИЦА", "РЕШЕНИЕ СОБРАНИЯ", "ДОКУМЕНТ ОБ ОПЛАТЕ ПОШЛИНЫ"]


def ogrn(number):
    """The ID of the company with this number, from 0."""
    return str(1_020_000_000_000 + number)


def write_register(target, companies, *, start=0, per_member=1000, seed=0, issued="2024-01-31"):
    """Write a ZIP to a path or a binary file, in flat memory. The same arguments give the same bytes."""
    with zipfile.ZipFile(target, "w") as archive:
        for first in range(start, start + companies, per_member):
            entry = zipfile.ZipInfo(f"EGRUL_{issued}_{first // per_member + 1}.XML")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w") as member:
                member.writelines(_pieces(range(first, min(first + per_member, start + companies)), seed, issued))
    return target


def register_xml(numbers, *, seed=0, issued="2024-01-31"):
    """One XML file that holds the companies with these numbers."""
    return b"".join(_pieces(numbers, seed, issued))


def _pieces(numbers, seed, issued):
    yield f'<?xml version="1.0" encoding="windows-1251"?>\n<EGRUL ДатаВыг="{issued}">\n'.encode("cp1251")
    for number in numbers:
        yield _company(random.Random(f"{seed} {number}"), number, issued).encode("cp1251")
    yield b"</EGRUL>\n"


def _company(chance, number, issued):
    name, town, region = _word(chance), _word(chance), f"{chance.randint(1, 89):02}"
    office = f'КодНО="{region}{chance.randint(1, 99):02}" НаимНО="Межрайонная налоговая инспекция по городу {town}"'
    inn = f"{region}{chance.randrange(10**8):08}"
    activities = "".join(_activity(chance, "СвОКВЭДДоп") for _ in range(chance.randint(0, 36)))
    entries = "".join(_entry(chance, office) for _ in range(chance.randint(1, 29)))
    return (
        f'<СвЮЛ ДатаВып="{issued}" ОГРН="{ogrn(number)}" ДатаОГРН="{_day(chance)}" ИНН="{inn}" КПП="{region}0101001"'
        ' СпрОПФ="ОКОПФ" КодОПФ="12300" ПолнНаимОПФ="Общества с ограниченной ответственностью">'
        f'<СвНаимЮЛ НаимЮЛПолн="ОБЩЕСТВО С ОГРАНИЧЕННОЙ ОТВЕТСТВЕННОСТЬЮ &quot;{name}&quot;">{_stamp(chance)}'
        f'<СвНаимЮЛСокр НаимСокр="ООО &quot;{name}&quot;">{_stamp(chance)}</СвНаимЮЛСокр></СвНаимЮЛ>'
        f'<СвАдресЮЛ><АдресРФ Индекс="{chance.randint(101000, 699999)}" КодРегион="{region}"'
        f' Дом="Д. {chance.randint(1, 200)}"><Город ТипГород="Г." НаимГород="{town}"/>'
        f'<Улица ТипУлица="УЛ." НаимУлица="{_word(chance)}"/>{_stamp(chance)}</АдресРФ></СвАдресЮЛ>'
        f'<СвУчетНО ИНН="{inn}" ДатаПостУч="{_day(chance)}"><СвНО {office}/>{_stamp(chance)}</СвУчетНО>'
        f'<СвУстКап НаимВидКап="УСТАВНЫЙ КАПИТАЛ" СумКап="{chance.randint(10, 9000)}000">{_stamp(chance)}</СвУстКап>'
        f"<СвОКВЭД>{_activity(chance, 'СвОКВЭДОсн')}{activities}</СвОКВЭД>{entries}</СвЮЛ>\n"
    )


def _activity(chance, tag):
    code = f"{chance.randint(1, 96):02}.{chance.randint(10, 99)}"
    trade = f"{chance.choice(_TRADES)} {chance.choice(_GOODS)}"
    return f'<{tag} КодОКВЭД="{code}" НаимОКВЭД="{trade}" ПрВерсОКВЭД="2014">{_stamp(chance)}</{tag}>'


def _entry(chance, office):
    papers = "".join(
        f"<СведПредДок><НаимДок>{paper}</НаимДок><ДатаДок>{_day(chance)}</ДатаДок></СведПредДок>"
        for paper in chance.sample(_PAPERS, chance.randint(0, 4))
    )
    return (
        f'<СвЗапЕГРЮЛ ИдЗап="{chance.randrange(10**9)}" ГРН="2{chance.randrange(10**12):012}" ДатаЗап="{_day(chance)}">'
        f'<ВидЗап КодСПВЗ="{chance.randint(11101, 13400)}" НаимВидЗап="{chance.choice(_EVENTS)}"/>'
        f"<СвРегОрг {office}/>{papers}</СвЗапЕГРЮЛ>"
    )


def _stamp(chance):
    return f'<ГРНДата ГРН="2{chance.randrange(10**12):012}" ДатаЗаписи="{_day(chance)}"/>'


def _day(chance):
    return f"{chance.randint(2002, 2023)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"


def _word(chance):
    return "".join(chance.choices(_SYLLABLES, k=chance.randint(3, 5)))
