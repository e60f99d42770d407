"""Words that tell a person's name from a thing's, where a label such as `name` could mean either."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def capitalised(words: frozenset[str]) -> str:
    """The words as a pattern's alternatives."""
    return "|".join(sorted(word.title() for word in words))


GIVEN_NAMES = _words("""
    aaron abdul abdullah abigail adam aditya adrian adriana ahmad ahmed aisha akira alan albert alberto
    alejandro alex alexander alexandra alexandre alexis ali alice alicia alison allen allison alyssa amanda
    amber amelia amir amit amy ana ananya anders andre andrea andreas andrei andrew andy angela anil anita
    anjali ann anna anne annette anthony antonio arjun arthur ashley audrey barbara barry beatriz ben
    benjamin bernard beth bethany betty beverly bill billy bob bobby bonnie brad bradley brandon brenda
    brent brett brian brianna brittany brooke bruce bruno bryan caitlin caleb calvin cameron camila carl
    carla carlos carmen carol caroline carolyn carrie casey cassandra catherine chad charles charlie
    charlotte chelsea cheryl chloe chris christian christina christine christopher cindy claire clara
    claudia cody colin colleen connie connor corey cory courtney craig curtis cynthia dale dan dana daniel
    daniela danielle danny darren dave david dawn dean debbie deborah debra deepak denise dennis derek
    derrick devin diana diane diego dmitri dominic donald donna doris dorothy douglas dustin dylan eduardo
    edward edwin eileen elaine elena elijah elizabeth ella ellen emily emma eric erica erik erika erin ethan
    eugene eva evan eve evelyn fatima felicia felipe felix fernando fiona frances francesca francesco
    francis francisco frank fred frederick gabriel gabriela gail garrett gary geoffrey george gerald gina
    giovanni giulia giuseppe glenn gloria gordon grace graham greg gregory hannah hans harold harry hassan
    heather hector heidi helen henry hiroshi holly howard hugo hussein ian ibrahim igor ingrid irene isaac
    isabel isabella ivan jack jackie jacob jacqueline jacques jaime jake james jamie jan jane janet janice
    jared jasmine jason javier jay jean jeff jeffery jeffrey jenna jennifer jenny jeremy jerome jerry jesse
    jessica jesus jill jim jimmy joan joanna joanne joão jodi joe joel johan john johnny jon jonathan jordan
    jorge jose josé joseph josh joshua joyce juan judith judy julia julian julie justin kaitlyn kara karen
    karl kate katelyn katherine kathleen kathryn kathy katie katrina kayla keith kelly kelsey ken kendra
    kenji kenneth kevin kim kimberly klaus krista kristen kristin kristina kristopher kurt kyle larry lars
    laura lauren laurie lawrence leah lee lena leo leon leonard leslie liam lily linda lindsay lindsey lisa
    logan lori louis louise lucas lucia lucy luis lukas luke lydia lynn madison manuel marc marco marcus
    margaret maria maría mariah marie marilyn mario marissa mark marta martha martin marvin mary mason mateo
    matt matthew maureen max maya megan meghan mehmet mei melanie melinda melissa melvin mia michael
    michaela michele michelle miguel mike mikhail miranda mitchell mohamed mohammad mohammed molly monica
    monique morgan muhammad nancy naomi natalia natalie natasha nathan nathaniel neha neil nicholas nick
    nicolas nicole nina noah nora norma norman olga oliver olivia omar oscar pablo paige pamela patricia
    patrick paul paula paulo pedro peggy peter philip phillip pierre pooja priya rachel rafael rahul raj
    rajesh ralph randall randy ravi raymond rebecca regina renee rhonda ricardo richard rick ricky rita
    robert roberta roberto robin rodney roger rohan ronald ronnie rosa ross roy russell ruth ryan sabrina
    sally sam samantha samuel sandra sanjay sara sarah scott sean sebastian sergei sergio seth shane shannon
    sharon shaun shawn sheila shelby shelly sherry shirley simon sofia sonia sophia sophie spencer stacey
    stacy stanley stefan stephanie stephen steve steven stuart sunil suresh susan suzanne sven sylvia
    takashi tamara tammy tanya tara taylor teresa terrance terri terry theodore theresa thomas tiffany tim
    timothy tina todd tom tommy tony tonya tracey tracy travis trevor tricia troy tyler valerie vanessa
    veronica vicki victor victoria vijay vikram vincent virginia vladimir walter wanda warren wayne wei
    wendy wesley whitney william willie wolfgang xavier yolanda yuki yusuf yvonne zachary zoe
""")

SURNAMES = _words("""
    adams ahmed allen alvarez anderson bailey baker bennett brooks brown campbell carter castillo chan chang
    chavez chen cheng cheung chiu choi clark collins cooper costa cox cruz davies davis diaz doe edwards
    evans fernandez fischer flores foster garcia gomez gonzales gonzalez gupta gutierrez hall harris
    hernandez ho howard hsu huang hughes ivanov jackson jenkins jimenez johnson jones kang kaur kelly khan
    kim kumar lai lam lau lee leung lewis li liang lim lin liu lopez martin martinez mendoza meyer miller
    mitchell moore morales morgan morris mueller müller murphy myers nelson ng nguyen novak oliveira ong
    ortiz parker patel pereira perez perry peterson pham phillips powell ramirez ramos reddy reyes
    richardson rivera roberts robinson rodriguez roe rogers rossi ruiz sanchez sanders santos sato schmidt
    schneider scott shah sharma silva singh smith souza stewart sullivan suzuki tan tanaka taylor thomas
    thompson torres tran tsai turner walker wang watanabe watson weber williams wilson wong wright wu xu
    yang yu zhang zhao zheng zhou zhu
""")

# Names that are as often a word, a place or a product.
ALSO_WORDS = _words("""
    adam alan amber baker bill brown carter casey cassandra chad charlotte chelsea christian cooper costa
    dale dawn dean eve foster frank grace graham hall ho hugo jack jackson jan jasmine jay jean jenkins jerry
    jesus jordan julia julian lam li lily lin madison marc mark mason max maya miller morgan nick norman
    pierre robin roe roger rosa sam sofia tan travis troy victor victoria virginia walker watson
""")

# Capitalised in a sentence or a heading, but no part of a name.
NO_NAMES = _words("""
    a about after again all also an and are as ask at before both but by call can colleague colleagues
    contact customers dear did do does dr everybody everyone folks for friday friend friends from good guys
    has have he hello her here hey hi his how i if in is it its just let madam meet member members miss
    monday mr mrs ms my no not now of on or our parent parents patient please saturday see she sir so staff
    student students sunday thank thanks that the their then there they this thursday to today tuesday users
    valued was we wednesday welcome what when where who why will with world would yes yesterday you your
""")

# One of these makes a capitalised phrase the name of a thing.
THING_WORDS = _words("""
    account action admin administrator agent airport alert amazon analysis api app application assistant
    association avenue aws azure backup bank board bot browser bucket build cache center centre channel check
    checkout client cloud cluster co college company config console controller corp corporation cpu daily
    dashboard data database default demo department deploy deployment desktop dev edition engine engineering
    enterprise error example file finance folder foundation gateway gmbh google group guest guide high
    holdings hospital hotel inc index institute integration internal invoice job kit labs latency library
    limited list llc log logs ltd main management manager market marketing memory metrics microsoft mode
    model monitor monthly network new none notes null office operations order overview pack payment payments
    pipeline plan platform plc pod policy premium pro product production project quarterly queue rate
    release report request resource review road root sales sample school search security server service
    services settings shop site software solutions sprint staging standard storage store street studio
    summary support system systems task team teams technologies template test the tool tools university
    unknown update usage user weekly widget worker workflow workspace
""")
CHINESE_THING_WORDS = (
    "公司|集团|集團|银行|銀行|大学|大學|医院|醫院|服务|服務|系统|系統|管理|测试|測試|项目|專案|部门|部門|中心|团队|團隊"
    "|报告|報告|文件|文档|任务|任務|方案|程序|程式|金额|金額|时间|時間|高级|高級|未知|匿名|用户|用戶|客户|客戶|平台|配置|[部市省区區县縣组組]$"
)

# The words of the label that may come next on the same line.
NEXT_LABELS = _words("""
    account address age birth card city company contact country customer date dob e-mail email first gender
    i iban id last mobile name nationality number occupation passport patient phone please role sex social
    ssn status street tel telephone title
""")

CHINESE_GIVEN_CHARACTERS = (
    "伟偉芳娜敏静靜丽麗强強磊军軍洋勇艳豔杰傑娟涛濤明超秀霞平刚剛桂英华華玉萍红紅玲芬燕彬鹏鵬辉輝斌宇浩凯"
    "凱健俊帆旭宁寧龙龍林欣建国國志文海春梅兰蘭凤鳳云雲珍莉雪琴慧婷颖穎倩佳嘉怡雅思雨梓子涵轩軒萱诗詩梦夢"
    "瑶瑤晨阳陽博天佑然泽澤睿皓昊晓曉小东東波峰飞飛亮成荣榮新永庆慶德福贵貴祥瑞金山生光良忠义義仁礼禮智信"
    "家振兴興立正宏鸿鴻源远遠达達毅坤松柏森鑫晶丹洁潔琳璐露薇蕾菲芸芝蓉莲蓮菊淑惠美婉素月爱愛香翠娥媛妍琪"
    "琦瑜瑾珊珠君如茹宜依伊心悦悅晴彤桐若语語可馨冰清秋冬夏青楠畅暢利兵民学學先世少延承宗冠彦彥廷庭哲翔豪"
    "铭銘贤賢维維威杨楊雄昌政育弘韦韋恩祐宥辰宸奕逸亦一安乐樂航凡诚誠锋鋒钧鈞筱郁鬱佩珮姿仪儀雯蓁妤芷苓伶"
    "玮瑋纬緯书書岚嵐修大"
)
# Words that have the form of a name.
CHINESE_NO_NAMES = _words("""
    万一 于一 任一 任大学 任大學 何一 余一 全国 关心 关爱 农家 农民 包月 华东 华中 单一 向东 周一 單一
    国家 安宁 安庆 安心 安然 尚可 常德 应可 成一 成员 成立 房东 房東 文书 文学 文明 文書 方可 方正 曾一
    简一 管家 萬一 許可 许可 農民 连一 金山 金额 關心 高兴 高大 高峰 高清 高興 高达
""")

CHINESE_SURNAMES = frozenset(
    "王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何高林罗羅郑鄭梁谢謝宋唐许許韩韓冯馮邓鄧曹彭曾肖萧蕭田董袁潘于蒋蔣蔡余杜叶葉"
    "程苏蘇魏吕呂丁任沈姚卢盧姜崔钟鍾鐘谭譚陆陸汪范金石廖贾賈夏韦韋付傅方白邹鄒孟熊秦邱江尹薛闫阎閻段雷侯龙龍史陶黎贺賀顾顧毛郝龚龔邵万萬"
    "钱錢严嚴覃武戴莫孔向汤湯常温溫康施文牛樊葛邢安齐齊易乔喬伍庞龐颜顏倪庄莊聂聶章鲁魯岳翟殷詹申欧歐耿关關兰蘭焦俞左柳甘祝包宁寧尚符舒阮柯"
    "纪紀梅童凌毕畢单單季裴霍涂成苗谷盛曲翁冉骆駱蓝藍路游辛靳管柴蒙鲍鮑华華喻祁蒲房滕屈饶饒解牟艾尤阳陽穆农農司卓古吉缪繆简簡车車项項连連芦麦麥"
    "褚娄婁窦竇戚岑景宫宮费費卜冷晏席卫衛柏宗瞿桂佟臧闵閔邬鄔卞姬仇栾欒隋刁巫寇桑郎甄虞佘池邝鄺官练練辜洪賴赖"
)
