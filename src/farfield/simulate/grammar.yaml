# Talk at a design meeting. A name in capitals stands for one of its alternatives, and earlier ones are likelier.
phrases:
  BACKCHANNEL: >-
    yeah . | okay . | right . | yes . | no . | sure . | exactly . | i see . | all right . | good . | true . |
    oh okay . | of course . | really ? | maybe . | thank you . | that's right . | i agree . | fine . | sorry ?
  SENTENCE: >-
    CLAUSE . | OPENER CLAUSE . | HEDGE CLAUSE . | QUESTION ? | CLAUSE LINK CLAUSE . | OPENER HEDGE CLAUSE . |
    OPENER QUESTION ? | if CLAUSE , CLAUSE . | let's ACTION . | TIME CLAUSE . | CLAUSE , TAG ?
  OPENER: >-
    so | and | but | well , | okay , | yeah , | now | then | actually | right , | also | no , | anyway , | because |
    basically | you know , | of course | first of all | for example , | in fact | on the other hand , | by the way ,
  HEDGE: >-
    i think | maybe | i mean | i guess | i don't think | it seems that | NAME SAID that | the PERSON SAID | perhaps |
    i'm not sure that | we found that | the problem is that | i suppose | it looks like | i'm afraid | hopefully |
    we all know that | the idea is that | i wonder if | it turns out that | remember that
  FILLER: uh | um | like | just | well | sort of | actually | you know | maybe | basically | say | i mean | also
  TAG: right | you know | okay | don't you think | or not
  CLAUSE: >-
    WE MODAL ACTION | THING is QUALITY | WE WANT to ACTION | WE VERB+ed OBJECT | THINGS are QUALITY |
    SOMEONE VERB+ed OBJECT PLACE | IT_IS QUALITY | WE_ARE VERB+ing OBJECT | THING MODAL be VERB+ed TIME |
    there is a NOMINAL PLACE | IT_IS ADJECTIVE to ACTION | SOMEONE VERB+s OBJECT | WE HAVE OBJECT |
    THING MODAL HAPPEN | THING COSTS NUMBER UNIT+s | SOMEONE MODAL ACTION | THING HAPPEN+ed TIME |
    IT_IS a NOMINAL for PERSON+s | THING is made of MATERIAL | PERSON+s WANT to ACTION | there are THINGS PLACE |
    THING is COMPARATIVE than THING | SOMEONE is VERB+ing OBJECT | THING looks like a SHAPE | WE PAST OBJECT TIME
  QUESTION: >-
    ASK ACTION | what about OBJECT | is THING QUALITY | how ASK ACTION | what do you think of OBJECT |
    why don't we ACTION | are THINGS QUALITY | who is going to ACTION | how many PART+s do we need PLACE |
    where ASK VERB OBJECT | have you VERB+ed OBJECT | when will THING HAPPEN | does anyone WANT to ACTION |
    which PART ASK VERB
  ASK: can we | do we | should we | could you | did you | would they | shall i | will you
  ACTION: >-
    VERB OBJECT | VERB OBJECT PLACE | DO OBJECT | VERB OBJECT TIME | ADVERB VERB OBJECT | DO OBJECT PLACE |
    make it QUALITY | VERB it PLACE | talk about OBJECT | ask SOMEONE about OBJECT | VERB them ADVERB |
    VERB OBJECT and OBJECT | look at OBJECT | come up with a NOMINAL | get rid of THING | think about VERB+ing OBJECT
  OBJECT: THING | THINGS | a NOMINAL | the TOPIC of THING | some MATERIAL | a kind of PART | something ADJECTIVE
  THING: the NOMINAL | the PART | the TOPIC | ONE NOMINAL | ONE TOPIC
  THINGS: the PART+s | MANY PART+s | ADJECTIVE PART+s | the TOPIC+s | MANY ADJECTIVE TOPIC+s | NUMBER PART+s
  NOMINAL: PART | ADJECTIVE PART | TOPIC | ADJECTIVE TOPIC | COLOUR PART | MATERIAL PART | PART TOPIC
  ONE: this | that | our | your | their | every | another | my | each | his | her
  MANY: some | these | those | more | all the | a lot of | a few | our | too many | several | both | fewer | no
  QUALITY: ADJECTIVE | DEGREE ADJECTIVE | not ADJECTIVE | COMPARATIVE | ADJECTIVE and ADJECTIVE | COLOUR | a bit COMPARATIVE
  PLACE: WHERE THING | in the ROOM | for the PERSON+s | with a PART | on the SIDE | WHERE THINGS | in CITY
  TIME: >-
    now | today | later | next PERIOD | on DAY | this PERIOD | in MONTH | again | first | before the EVENT |
    after the EVENT | in NUMBER PERIOD+s | tomorrow | last PERIOD | at the moment | during the EVENT | yesterday
  SOMEONE: the PERSON | NAME | he | she | our PERSON | somebody | everyone | nobody
  WE: we | you | i | they | people
  WE_ARE: we're | i'm | they're | you're | we are | we were | i was | we've been
  IT_IS: it's | that's | it is | this is | it was | it would be | that might be | it isn't
  MODAL: can | should | could | will | would | might | can't | must | won't | shouldn't | may | should probably | could also
  WANT: need | have | want | try | like | plan | hope | prefer | expect | intend
  HAVE: have | need | don't have | want | like | don't need | still have | already have | don't like
  COSTS: costs | is about | needs | takes | is only | saves | is less than | is more than | weighs
  NUMBER: DIGIT | TEEN | TENS | TENS DIGIT | DIGIT hundred | TEEN thousand | DIGIT point DIGIT | TENS million
endings:
  {PART: [s], TOPIC: [s], PERSON: [s], UNIT: [s], PERIOD: [s], VERB: [s, ed, ing], HAPPEN: [ed]}
words:
  LINK: and but because so if when or although unless while since until
  WHERE: on in for with of from at under behind inside without near around between above beside
  DEGREE: very really too quite pretty so rather fairly extremely slightly completely
  SAID: said thinks says mentioned believes suggested explained noticed agreed argued wrote claims
  DO: have get make put take see find keep do buy give show choose build sell bring leave hold send draw cut lose hide
  PAST: had got made took saw found kept bought chose built sold brought left sent drew lost broke forgot
  VERB: >-
    use change add need check move test design discuss include press open remove control replace consider improve
    turn start finish try reduce present combine connect pick push close cover develop order produce select
    compare explain create support follow fix attach measure paint print copy review drop adjust protect describe
    charge record store increase limit share place carry offer accept avoid prepare deliver update install arrange
    count clean touch switch save watch mention imagine evaluate simplify ignore collect define mark label pull fill
    lift lock fold join mix pack rotate shape sketch solve study suggest handle import export launch examine estimate
    confirm approve reject repair extend divide display scan search rate raise lower borrow polish wrap stretch
    squeeze twist locate identify modify organize recycle release promote provide request return separate upgrade
  HAPPEN: >-
    work change help fail happen move start stop matter improve appear arrive last flash open continue disappear
    increase drop glow bend float bounce shine crack slip rattle vibrate expand fade
  PART: >-
    button control screen battery case chip light switch channel menu wheel cover logo speaker phone board device
    model number picture key cable sensor display microphone television box card computer panel handle circuit
    camera slide page file folder label icon symbol arrow letter signal sound voice command program radio player
    keyboard mouse pen clock alarm lamp motor spring magnet wire plug socket charger stand holder strap clip lid
    frame shell edge corner surface layer hole slot knob dial lever hinge screw bolt pin ring tube pad grip pocket
    bag bottle cup table chair desk shelf door window wall curtain mirror map chart graph diagram drawing photo
    poster manual book paper note message document form list tool machine engine printer projector laptop tablet
    antenna receiver filter fan pump valve gear belt chain hook basket tray package sticker badge ticket coin
    watch helmet glove jacket shoe toy game movie song video headline sample brush knife hammer ladder rope cushion
    blanket carpet candle torch bell whistle drum piano guitar bicycle truck boat train bridge tower fence gate
  TOPIC: >-
    design idea thing problem price function project product feature cost shape color size market point question
    budget system way part option concept style plan result report interface technology material quality volume
    power detail requirement decision issue solution version trend level setting range weight profit target goal
    reason example method process step task rule standard structure image brand name theme pattern texture value
    choice change difference advantage risk effect purpose opinion comment answer suggestion proposal summary
    agenda schedule deadline contract offer order sale survey study test score figure amount total average limit
    speed length width height distance position direction angle balance pressure temperature energy memory network
    service strategy policy campaign slogan story history future fashion culture language skill habit experience
    benefit demand supply discount margin income salary tax loan payment account estimate error mistake complaint
    warning challenge chance priority principle theory approach category condition connection description layout
  ADJECTIVE: >-
    good new different simple small big easy important nice expensive cheap special useful basic possible whole main
    real little large hard soft fancy normal extra same interesting difficult clear flat round curved single double
    modern original technical final standard bad great strong light heavy thin thick long short high low wide narrow
    quick slow bright dark smooth rough comfortable friendly popular attractive ugly boring strange obvious necessary
    available reliable flexible solid digital electronic automatic wireless shiny plain smart clever safe
    dangerous quiet loud clean dirty empty full old young fresh warm cold cool perfect wrong correct complete complex
    common rare typical unique general specific personal public private local international natural physical visual
    practical realistic reasonable serious funny elegant fragile tiny huge sharp loose tight stable steady sensitive
    powerful efficient effective creative traditional professional commercial similar separate central internal
    external regular usual unusual awkward annoying confusing exciting amazing terrible excellent wonderful lovely
    useless helpful valuable visible hidden broken portable durable compact accurate rapid gentle formal casual
  COMPARATIVE: >-
    better cheaper easier smaller bigger faster simpler lighter worse stronger larger higher lower harder softer
    longer shorter nicer heavier thinner safer slower brighter louder wider darker newer older
  ADVERB: >-
    just also really actually probably simply easily quickly definitely always never only still maybe carefully
    slowly directly properly finally certainly usually sometimes quietly gently automatically immediately gradually
  COLOUR: yellow black red blue green white grey orange silver purple pink brown gold
  MATERIAL: >-
    plastic rubber wood metal glass titanium steel leather paper foam cloth copper cotton silicon carbon stone wax
    cardboard nylon bamboo wool paint glue ink tape velvet marble clay
  SHAPE: >-
    banana phone circle square ball fruit triangle star potato mushroom lemon apple strawberry carrot shell fish
    bird dog cat rabbit turtle monkey horse tiger flower leaf tree rocket cloud heart diamond pear tomato snail
  PERSON: >-
    user customer designer manager team company expert engineer client student group director buyer supplier
    partner teacher parent kid teenager friend colleague competitor researcher worker visitor owner viewer assistant
    secretary lawyer doctor driver artist writer analyst consultant technician developer boss family committee
  NAME: >-
    david sarah john anna peter maria tom laura michael emma paul kate james lucy mark helen daniel julia robert
    alice george susan andrew rachel simon claire martin nina oliver sophie henry diana frank grace victor ruth
  ROOM: >-
    room office kitchen house shop factory dark middle lab car store hall garden bedroom basement library hotel
    school warehouse studio garage corridor hospital airport station restaurant
  SIDE: top side back front bottom left right outside inside floor ceiling
  CITY: europe london america china paris japan germany france india canada spain italy scotland berlin brazil sweden
  EVENT: meeting presentation break lunch discussion interview holiday conference demonstration workshop launch party
  PERIOD: week time year month day minute hour morning afternoon evening weekend season summer winter
  DAY: monday friday tuesday thursday wednesday saturday sunday
  MONTH: june march april september january october july december february august november
  UNIT: euro cent dollar point pound minute second gram inch volt meter
  DIGIT: two three four five six eight seven nine
  TEEN: twelve ten fifteen eleven fourteen sixteen eighteen thirteen seventeen nineteen
  TENS: twenty fifty thirty forty sixty eighty seventy ninety
